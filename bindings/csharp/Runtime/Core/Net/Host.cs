using System;

namespace Tickwire
{
    /// <summary>What has happened at a <see cref="Host"/>.</summary>
    public enum HostEventKind
    {
        Connected = (int)Native.TW_EVENT_CONNECTED,
        /// <summary>The peer is out of reach. Reliable messages wait.</summary>
        Interrupted = (int)Native.TW_EVENT_INTERRUPTED,
        Restored = (int)Native.TW_EVENT_RESTORED,
        /// <summary>The peer's last event. The text says why.</summary>
        Closed = (int)Native.TW_EVENT_CLOSED,
        Message = (int)Native.TW_EVENT_MESSAGE,
        /// <summary>The peer has been handed the message of that id.</summary>
        Receipt = (int)Native.TW_EVENT_RECEIPT,
        /// <summary>That message, which is the data, was given up.</summary>
        Unconfirmed = (int)Native.TW_EVENT_UNCONFIRMED,
    }

    /// <summary>An event. Its data lasts until the next poll.</summary>
    public readonly ref struct HostEvent
    {
        readonly TwEvent news;

        internal HostEvent(TwEvent news, ReadOnlySpan<byte> data)
        {
            this.news = news;
            Data = data;
        }

        public HostEventKind Kind => (HostEventKind)news.kind;

        public ulong Peer => news.peer;

        public Channel Channel => new(news.channel);

        public ulong MessageId => news.id;

        public ReadOnlySpan<byte> Data { get; }

        public string Text => Scratch.ToText(Data);
    }

    /// <summary>The transport alone: encrypted channels that rebuild lost packets, as a server or a client.</summary>
    public sealed unsafe class Host : Link
    {
        Host() { }

        /// <summary>What a host that listens is dialled with: its addresses and its public key.</summary>
        public Config Contact
        {
            get
            {
                var (addresses, key) = (new Scratch(), new Scratch());
                int status;
                do status = Native.tw_host_contact(Id, addresses.Buffer, key.Buffer); while (addresses.Grew(status));
                Check(status);
                return new Config { Addresses = Scratch.ToText(addresses.Span), Key = Scratch.ToText(key.Span) };
            }
        }

        /// <summary>Accepts peers. Port 0 takes any free one.</summary>
        public static Host Listen(Config options)
        {
            using var pins = new Pins();
            var (host, config, id) = (new Host(), (options ?? throw new ArgumentNullException(nameof(options))).Pin(pins), 0u);
            host.Own(Native.tw_host_listen(&config, &id), id);
            return host;
        }

        /// <summary>Starts to connect to one that does.</summary>
        public static Host Dial(Config options, out ulong server)
        {
            using var pins = new Pins();
            var (host, config, id) = (new Host(), (options ?? throw new ArgumentNullException(nameof(options))).Pin(pins), 0u);
            fixed (ulong* peer = &server) host.Own(Native.tw_host_dial(&config, &id, peer), id);
            return host;
        }

        /// <summary>Gives the next event. Call it until there is none, at least once a frame.</summary>
        public bool Poll(out HostEvent next)
        {
            var isFound = Next(out var news, out var data);
            next = new HostEvent(news, data);
            return isFound;
        }

        /// <summary>Queues a message. It leaves with the next poll or <see cref="Link.Flush"/>.</summary>
        public void Send(ulong peer, Channel channel, ReadOnlySpan<byte> message) => Send(peer, channel, message, null);

        /// <summary>The same, and gives the id under which an event will say what became of it.</summary>
        public ulong SendWithReceipt(ulong peer, Channel channel, ReadOnlySpan<byte> message)
        {
            ulong id;
            Send(peer, channel, message, &id);
            return id;
        }

        /// <summary>Ends a session once what was sent has arrived.</summary>
        public void Disconnect(ulong peer, string why = null) => Check(Native.tw_disconnect(Id, peer, Scratch.Text(why)));

        /// <summary>Null while there is no connection.</summary>
        public LinkStats? StatsOf(ulong peer) => Measure(peer);
    }
}

using System;
using System.Collections.Generic;
using System.Threading;
using System.Threading.Tasks;
using Tickwire.Protocol;

namespace Tickwire
{
    /// <summary>Takes a message of the room. The data lasts until it returns.</summary>
    public delegate void MessageHandler(Channel channel, ReadOnlySpan<byte> data);

    /// <summary>Takes a frame of a team mate's voice, with its place among theirs.</summary>
    public delegate void VoiceHandler(int seat, ushort number, ReadOnlySpan<byte> frame);

    /// <summary>A player's session with a game server. Call <see cref="Update"/> in each frame: all events fire, and all tasks end, in there.</summary>
    public sealed partial class Client : Link
    {
        readonly Dictionary<uint, Push> pushes = new();
        readonly TaskCompletionSource<Welcome> welcome = new();
        /// <summary>Tasks end once the frame's work is done, since the code that awaits them may do anything.</summary>
        readonly Queue<Action> endings = new();
        bool isUpdating, hasEnded;

        /// <summary>Starts to connect. Calls can be made at once, and wait for that.</summary>
        public unsafe Client(Config options)
        {
            using var pins = new Pins();
            var (config, id) = ((options ?? throw new ArgumentNullException(nameof(options))).Pin(pins), 0u);
            Own(Native.tw_client_open(&config, &id), id);
        }

        delegate void Push(ReadOnlySpan<byte> data);

        /// <summary>The server has no room yet, and this is the player's place in its queue.</summary>
        public event Action<int> Queued;

        /// <summary>The server is out of reach. Calls and reliable messages wait.</summary>
        public event Action Interrupted;

        /// <summary>It is in reach again, or another node of a cluster has taken the player in.</summary>
        public event Action Restored;

        /// <summary>The session is over, for this reason.</summary>
        public event Action<CallException> Closed;

        /// <summary>Play from a room that is no <see cref="Match"/>.</summary>
        public event MessageHandler Message;

        public event VoiceHandler Voice;

        /// <summary>It ends when the server lets the player in, or fails with why not.</summary>
        public Task<Welcome> Connected => welcome.Task;

        /// <summary>The room that the player is in.</summary>
        public RoomInfo? Room { get; private set; }

        /// <summary>Their seat there. A spectator has none.</summary>
        public int? Seat { get; private set; }

        /// <summary>How the rooms that it enters are played.</summary>
        public Match Match { get; internal set; }

        /// <summary>Null while there is no connection.</summary>
        public LinkStats? Stats => Measure(0);

        /// <summary>Takes each push of a type, such as <see cref="Entered"/>, until the result is disposed.</summary>
        public IDisposable On<T>(Action<T> handler) where T : struct, IMessage
        {
            var route = default(T).Route;
            Push push = handler == null ? throw new ArgumentNullException(nameof(handler)) : data => handler(Schema.Decode<T>(data));
            pushes[route] = pushes.TryGetValue(route, out var earlier) ? earlier + push : push;
            return new Subscription(() => pushes[route] -= push);
        }

        /// <summary>Sends a message to the room.</summary>
        public unsafe void Send(Channel channel, ReadOnlySpan<byte> message) => Send(0, channel, message, null);

        /// <summary>Sends a frame of voice to the player's team: up to 1,000 bytes, and 100 a second.</summary>
        public void Speak(ReadOnlySpan<byte> frame) => Send(Channel.Timely(6), frame);

        /// <summary>Gives up the seat, and ends the session once what was sent has arrived. <see cref="Closed"/> follows.</summary>
        public void Disconnect() => Check(Native.tw_disconnect(Id, 0, default));

        /// <summary>Fires the events, runs the match's ticks that are due, and sends.</summary>
        public void Update()
        {
            if (isUpdating) throw new InvalidOperationException("Update cannot be called from an event or from the game's step");
            if (IsClosed) Flush(); // It throws, with the cause.
            isUpdating = true;
            try
            {
                Tell();
                if (!IsClosed && Match != null)
                {
                    Match.Update();
                    Tell();
                }
            }
            finally
            {
                isUpdating = false;
                while (endings.Count > 0) endings.Dequeue()();
            }
        }

        /// <summary>Updates until a task has ended, for a program that has no frames.</summary>
        public T Wait<T>(Task<T> task)
        {
            for (; !task.IsCompleted; Thread.Sleep(1)) Update();
            return task.GetAwaiter().GetResult();
        }

        protected override void Dispose(bool disposing)
        {
            base.Dispose(disposing);
            if (!disposing) return;
            var why = new CallException(Code.Closed, "the client has been disposed");
            if (!hasEnded) TellClosed(why);
            foreach (var call in TakeCalls()) endings.Enqueue(call((uint)why.Code, System.Text.Encoding.UTF8.GetBytes(why.Message)));
            while (!isUpdating && endings.Count > 0) endings.Dequeue()();
        }

        void Fail(CallException why)
        {
            // A game that has only the event must not be told again by the finalizer.
            if (welcome.TrySetException(why)) _ = welcome.Task.Exception;
        }

        void Tell()
        {
            while (!IsClosed && Next(out var news, out var data)) Tell(news, data);
        }

        void Tell(in TwEvent news, ReadOnlySpan<byte> data)
        {
            switch (news.kind)
            {
                case Native.TW_EVENT_CONNECTED when news.code == 0: TellWelcome(Schema.Decode<Welcome>(data)); break;
                case Native.TW_EVENT_CONNECTED or Native.TW_EVENT_RESTORED: Restored?.Invoke(); break;
                case Native.TW_EVENT_QUEUED: Queued?.Invoke((int)news.id); break;
                case Native.TW_EVENT_INTERRUPTED: Interrupted?.Invoke(); break;
                case Native.TW_EVENT_CLOSED: TellClosed(new CallException((Code)news.code, Scratch.ToText(data))); break;
                case Native.TW_EVENT_MESSAGE: Message?.Invoke(new Channel(news.channel), data); break;
                case Native.TW_EVENT_VOICE: Voice?.Invoke(news.seat, (ushort)news.id, data); break;
                case Native.TW_EVENT_ANSWER: TellAnswer(news.id, news.code, data); break;
                case Native.TW_EVENT_ENTERED or Native.TW_EVENT_LEFT:
                    Entered? entered = news.kind == Native.TW_EVENT_ENTERED ? Schema.Decode<Entered>(data) : null;
                    (Room, Seat) = (entered?.Room, entered?.Seat);
                    goto case Native.TW_EVENT_PUSH;
                case Native.TW_EVENT_PUSH:
                    if (pushes.TryGetValue(news.route, out var push)) push?.Invoke(data);
                    break;
                default: Match?.Tell(news, data); break;
            }
        }

        void TellWelcome(Welcome words) => endings.Enqueue(() => welcome.TrySetResult(words));

        void TellClosed(CallException why)
        {
            (Room, Seat, hasEnded) = (null, null, true);
            endings.Enqueue(() => Fail(why));
            Closed?.Invoke(why);
        }

        sealed class Subscription : IDisposable
        {
            readonly Action end;

            public Subscription(Action end) => this.end = end;

            public void Dispose() => end();
        }
    }
}

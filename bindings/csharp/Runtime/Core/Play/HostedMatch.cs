using System;
using Tickwire.Protocol;

namespace Tickwire
{
    /// <summary>Moves the player's own entities ahead of the server, by the same rules.</summary>
    public interface IPrediction
    {
        void Start(in Header header);

        /// <summary>Makes these the entities that this machine moves, and drops any other.</summary>
        void Load(Entities own);

        void Step(in Frame frame);

        /// <summary>Gives each of them to <see cref="HostedMatch.Save"/>, with any that the player has spawned.</summary>
        void Save(HostedMatch match);
    }

    /// <summary>How far an effect has come. Each is predicted once, and later confirmed or cancelled.</summary>
    public enum Outcome
    {
        Predicted = (int)Native.TW_PREDICTED,
        Confirmed = (int)Native.TW_CONFIRMED,
        Cancelled = (int)Native.TW_CANCELLED,
    }

    /// <summary>Takes news of an encoded effect. Its id is the same in both of its reports.</summary>
    public delegate void EffectHandler(long id, Outcome outcome, ReadOnlySpan<byte> effect);

    /// <summary>A match that the server runs.</summary>
    public sealed unsafe class HostedMatch : Match
    {
        readonly IPrediction prediction;
        readonly Scratch drawn = new(), newest = new();
        Told schema;

        /// <summary>With no prediction, the player's own entities are drawn as the others are.</summary>
        public HostedMatch(Client client, MatchOptions options, IPrediction prediction = null) : this(client, options, prediction, null) { }

        HostedMatch(Client client, MatchOptions options, IPrediction prediction, Schema entities)
            : base(client, options, prediction == null ? Native.TW_MODE_UNPREDICTED : Native.TW_MODE_AUTHORITATIVE, entities) => this.prediction = prediction;

        public event EffectHandler Effect;

        /// <summary>A prediction was wrong. The text names the tick, the entity and the field.</summary>
        public event Action<string> Corrected;

        /// <summary>The server has lent this machine an entity to move.</summary>
        public event Action<uint> Lent;

        /// <summary>The server has taken one back.</summary>
        public event Action<uint> Recalled;

        /// <summary>Every entity as it is to be drawn: the player's own predicted, the others interpolated, and corrections eased out.</summary>
        public Entities Scene => List(0, drawn);

        /// <summary>Every entity just as the server last told it, for a prediction's step.</summary>
        public Entities Newest => List(Native.TW_NEWEST, newest);

        /// <summary>One that is put out if the server's entities are not of this generated type.</summary>
        public static HostedMatch Of<TEntity>(Client client, MatchOptions options, IPrediction prediction = null) where TEntity : struct, IEncoded =>
            new(client, options, prediction, default(TEntity).Schema);

        /// <summary>Sets what the player holds, with a bit in <paramref name="buttons"/> for each that is down, so that no tap is lost.</summary>
        public void SetInput(ReadOnlySpan<byte> input, ulong buttons = 0) => Hold(input, buttons);

        /// <summary>For <see cref="IPrediction.Save"/>.</summary>
        public void Save<T>(uint id, T entity) where T : struct, IEncoded => Client.Check(Native.tw_match_save(Client.Id, id, FlatWriter.Of(entity).Bytes));

        /// <summary>For <see cref="IPrediction.Step"/>. It comes back as <see cref="Effect"/>, once however often its tick is run.</summary>
        public void AddEffect(ReadOnlySpan<byte> effect)
        {
            fixed (byte* start = &Scratch.Start(effect)) Client.Check(Native.tw_match_effect(Client.Id, Scratch.Of(start, effect.Length)));
        }

        internal override void Update()
        {
            Client.Check(Native.tw_match_update(Client.Id));
            while (!Client.IsClosed && Next(Client, data, out var request))
            {
                switch (request.kind)
                {
                    case Native.TW_START:
                        schema?.Dispose();
                        schema = new Told(Client);
                        prediction?.Start(Schema.Decode<Header>(data.Span));
                        break;
                    case Native.TW_LOAD: prediction.Load(new Entities(new Items(data.Span, request.count), schema)); break;
                    case Native.TW_ADVANCE: prediction.Step(new Frame(request, data.Span)); break;
                    case Native.TW_SAVE: prediction.Save(this); break;
                }
            }
        }

        internal override void Tell(in TwEvent news, ReadOnlySpan<byte> bytes)
        {
            switch (news.kind)
            {
                case Native.TW_EVENT_EFFECT: Effect?.Invoke((long)news.id, (Outcome)news.code, bytes); break;
                case Native.TW_EVENT_CORRECTED: Corrected?.Invoke(Scratch.ToText(bytes)); break;
                case Native.TW_EVENT_LENT: Lent?.Invoke((uint)news.id); break;
                case Native.TW_EVENT_RECALLED: Recalled?.Invoke((uint)news.id); break;
                default: base.Tell(news, bytes); break;
            }
        }

        Entities List(uint flags, Scratch items)
        {
            uint count;
            int status;
            do status = Native.tw_match_scene(Client.Id, flags, &count, items.Buffer); while (items.Grew(status));
            return Client.Check(status) && schema != null ? new Entities(new Items(items.Span, count), schema) : default;
        }

        /// <summary>The server's schema.</summary>
        sealed class Told : Handle
        {
            public Told(Client client)
            {
                uint id = 0;
                Own(Native.tw_match_schema(client.Id, &id), id);
            }
        }
    }
}

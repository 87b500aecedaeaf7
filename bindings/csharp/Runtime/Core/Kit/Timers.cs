namespace Tickwire
{
    /// <summary>Names a timer. No later one has it, and it can be kept in a game's state.</summary>
    public readonly struct TimerId
    {
        internal readonly TwTimer Raw;

        internal TimerId(TwTimer raw) => Raw = raw;

        public long Due => (long)Raw.due;
    }

    /// <summary>Timers that each hold a number. They fire in order of tick, and then of scheduling.</summary>
    public sealed unsafe class Timers : Saved
    {
        public Timers()
        {
            uint id;
            Own(Native.tw_timers_open(&id), id);
        }

        /// <summary>A tick that has passed counts as the one that is being polled.</summary>
        public TimerId Schedule(long due, long value)
        {
            TwTimer timer;
            Check(Native.tw_timers_schedule(Id, due < 0 ? 0 : (ulong)due, (ulong)value, &timer));
            return new TimerId(timer);
        }

        /// <summary>False if it has fired, or was cancelled before.</summary>
        public bool Cancel(TimerId timer) => Check(Native.tw_timers_cancel(Id, timer.Raw));

        /// <summary>Gives the number of the next that is due. Call it in each step until there is none.</summary>
        public bool Poll(long now, out long value)
        {
            ulong held = 0;
            var isDue = Check(Native.tw_timers_poll(Id, now < 0 ? 0 : (ulong)now, &held));
            value = (long)held;
            return isDue;
        }
    }
}

using System.Linq;
using System.Threading.Tasks;
using static Tests.Program;

namespace Tests
{
    static class Docs
    {
        public static void TheQuickStartPlays()
        {
            var players = new[] { 0, 1 }.Select(_ => Task.Run(() => QuickStart.Play(Setting("URL")))).ToArray();
            Require(Done(players[0]) == Done(players[1]) && Done(players[0]) != Tickwire.Fixed.Zero);
        }
    }
}

using System;
using System.IO;
using System.Linq;
using System.Runtime.InteropServices;
using Game;
using Tickwire;
using static Tests.Program;

namespace Tests
{
    static class Lifetimes
    {
        public static void EachStructHasTheSizeThatItHasInC()
        {
            var structs = typeof(Native).Assembly.GetTypes().Where(type => type.Name.StartsWith("Tw") && !type.IsNested);
            var sizes = structs.Select(type => $"{type.Name} {Marshal.SizeOf(type)}").OrderBy(line => line, StringComparer.Ordinal);
            Equal(string.Join("\n", sizes), File.ReadAllText(Setting("SIZES")).Trim());
        }

        public static void AHundredSessionsLeaveNoThreadOrPortThoughSomeAreNeverShutDown()
        {
            static (int Threads, int Sockets) Held() => (
                Directory.GetDirectories("/proc/self/task").Count(IsOurs),
                File.ReadAllLines("/proc/self/net/udp").Count(line => line.Contains($":{Port:X4} ")));
            for (var round = 0; round < 100; round++)
            {
                Session(disposes: round % 3 == 0);
                if (round % 3 == 1) Library.CloseAll();
                Until(() =>
                {
                    GC.Collect();
                    GC.WaitForPendingFinalizers();
                    return Held() == (0, 0);
                });
            }
        }

        public static void UseAfterCloseAndAnotherVersionAreExceptionsThatNameTheCause()
        {
            var (dice, client) = (new Dice(1), Connect());
            dice.Dispose();
            Equal(Throws<TickwireException>(() => dice.Next(), "has been closed").Status, Status.StaleHandle);
            Library.CloseAll();
            Throws<TickwireException>(client.Update, "has been closed");
            client.Dispose();
            Throws<TickwireException>(client.Update, "has been closed");
            Throws<TickwireException>(() => Done(client.AddAsync()), "disposed");
            Throws<ArgumentNullException>(() => _ = new Client(null), "options");
            Equal(Throws<TickwireException>(() => Library.Check(Native.tw_check_version(Native.TW_VERSION + 1)), "needs version").Status, Status.Version);
        }

        static int Port { get; set; }

        static bool IsOurs(string thread)
        {
            try
            {
                return File.ReadAllText($"{thread}/comm").StartsWith("tickwire");
            }
            catch (IOException)
            {
                return false; // It has ended meanwhile.
            }
        }

        /// <summary>On a thread of its own, since Mono takes whatever is left on a stack for a reference.</summary>
        static void Session(bool disposes)
        {
            var thread = new System.Threading.Thread(() =>
            {
                var (host, client) = (Host.Listen(new Config { Addresses = $"127.0.0.1:{Port}" }), Connect());
                Port = int.Parse(host.Contact.Addresses.Split(':').Last());
                Equal(client.Wait(client.AddAsync(new Add { Item0 = 1, Item1 = 2 })), 3);
                Require(Directory.GetDirectories("/proc/self/task").Count(IsOurs) >= 2, "its threads can be seen");
                if (!disposes) return;
                client.Dispose();
                host.Dispose();
            });
            thread.Start();
            thread.Join();
        }
    }
}

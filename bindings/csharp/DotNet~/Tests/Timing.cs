using System;
using System.Diagnostics;
using Game;
using Tickwire;
using static Tests.Program;

namespace Tests
{
    /// <summary>The C# side of <c>bindings/bench</c>, which does just what <c>crates/ffi/examples/per_message.rs</c> does.</summary>
    static class Timing
    {
        public static void PerMessage()
        {
            using var server = Host.Listen(new Config { Addresses = "127.0.0.1:0", IsPolled = true });
            var contact = server.Contact;
            contact.IsPolled = true;
            using var client = Host.Dial(contact, out var peer);
            while (!client.Poll(out _)) server.Poll(out _);
            foreach (var batch in new[] { 1, 32 })
            {
                var best = double.MaxValue;
                for (var round = 0; round < 30; round++)
                {
                    var (clock, count) = (Stopwatch.StartNew(), 0);
                    for (; clock.ElapsedMilliseconds < 50; count += batch) Exchange(client, peer, server, batch);
                    best = Math.Min(best, clock.Elapsed.TotalMilliseconds * 1e6 / count);
                }
                Console.WriteLine($"{batch} a flush: {best:F0} ns");
            }
        }

        static void Exchange(Host client, ulong peer, Host server, int batch)
        {
            for (var place = 0; place < batch; place++)
            {
                client.Send(peer, Channel.Ordered(0), Tickwire.Schema.Encode(Thing.OfRover(new Rover { Place = new(place, -1.5), Colour = place })));
            }
            client.Flush();
            for (var heard = 0; heard < batch;)
            {
                while (server.Poll(out var news))
                {
                    if (news.Kind == HostEventKind.Message) Require(Tickwire.Schema.Decode<Thing>(news.Data).Rover.Colour == heard++);
                }
                while (client.Poll(out _)) { }
            }
        }
    }
}

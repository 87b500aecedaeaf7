using System;
using System.Collections.Generic;
using System.Linq;
using System.Threading;
using Game;
using Tickwire;
using Tickwire.Protocol;
using static Tests.Program;

namespace Tests
{
    static class Talking
    {
        public static void EveryKindOfFieldGoesBothWays()
        {
            using var client = Connect();
            var all = Throws<CallException<Everything>>(() => client.Wait(client.EverythingAsync(new Everything { This = new(1, 0, 0), Base = new(1, 0, 0, 0) }))).Error;
            Equal((all.Class, all.Int, all.Long, all.Ulong, all.Uint), (true, int.MinValue, long.MinValue, ulong.MaxValue, (long)uint.MaxValue));
            Equal((all.Float, all.Double, all.Everything2, all.This.Z, all.Base.W), (1.5f, -2.25, 90.0, 1.0, 1.0));
            Equal((all.Fixed, all.In, all.Out, all.ToString2), (Fixed.Pi, new Vec2(1, -Fixed.Half), new Vec3(1, 2, 3), "héllo 世界"));
            Require(all.Byte.SequenceEqual(new byte[] { 0, 255, 7 }) && all.Params.SequenceEqual(new[] { "eight by", null, "" }));
            Require(all.Null.X == null && all.Null.Y.Value.Value == null && all.Null.Z.Value.Value == 9 && all.Sizeof[5] == 127);
            Equal((all.Schema, all.Object[0].Kind, all.Object[1].Tag2, all.Object[2].Object2.Equals2), (Game.Schema.Write, Game.Object.Tag.Kind2, 4, 5));
            Equal(client.Wait(client.EverythingAsync(all)).ToString2, all.ToString2);

            all.ToString2 = new string('x', 21);
            Throws<TickwireException>(() => client.Wait(client.EverythingAsync(all)), "to_string: its length is 21");
        }

        public static void EveryCallEndsAndACriticalOneActsOnce()
        {
            using var client = Connect("wifi");
            Equal(client.Wait(client.AddAsync(new Add { Item0 = 50, Item1 = -8 })), 42);
            Equal(Throws<CallException<AddError>>(() => client.Wait(client.AddAsync(new Add { Item0 = 107 }))).Error.TooLarge.By, 7);
            var once = new CallOptions { Key = new CallKey() };
            var bought = client.Wait(client.BuyAsync(options: once));
            Require(client.Wait(client.BuyAsync(options: once)) == bought && client.Wait(client.BuyAsync()) > bought);

            var brief = new CallOptions { Timeout = TimeSpan.FromMilliseconds(50) };
            Equal(Throws<CallException>(() => client.Wait(client.StallAsync(options: brief))).Code, Code.Deadline);
            using var soon = new CancellationTokenSource(50);
            Throws<OperationCanceledException>(() => client.Wait(client.StallAsync(options: new CallOptions { Cancellation = soon.Token })));
            using var deaf = Connect("loss=100%");
            Equal(Throws<CallException>(() => deaf.Wait(deaf.PingAsync(options: brief))).Code, Code.Deadline);
            var left = client.StallAsync();
            client.Dispose();
            Equal(Throws<CallException>(() => Done(left), "disposed").Code, Code.Closed);
        }

        public static void PushesComeUntilTheyAreUnsubscribed()
        {
            using var client = Connect();
            var (heard, words) = (new List<string>(), new string('ß', 2000));
            var subscription = client.On<Shout>(shout => heard.Add(shout.Value));
            client.Wait(client.Connected);
            client.Notify(new Shout { Value = words });
            Until(() => heard.Count > 0, client);
            subscription.Dispose();
            client.Notify(new Shout());
            client.Wait(client.AddAsync());
            Equal(heard.Single(), words);
        }

        public static void ARoomPassesEveryClassAndVoiceOnThroughASleep()
        {
            using var ann = Connect();
            using var bob = Connect();
            var room = ann.Wait(ann.CreateAsync(new Create { Recipe = new Recipe { Kind = "messages" }, IsPrivate = true }));
            ann.Wait(ann.JoinAsync(new Join { Room = Target.OfId(room.Id) }));
            bob.Wait(bob.JoinAsync(new Join { Room = Target.OfCode(room.Code) }));
            var heard = new SortedSet<int>();
            bob.Message += (channel, data) => heard.Add(data.ToArray()[1]);
            bob.Voice += (seat, number, frame) => heard.Add(frame.ToArray()[0]);
            ann.Suspend();
            ann.Resume();
            ann.NetworkChanged();
            for (byte place = 0; place < 5; place++)
            {
                var channel = new[] { Channel.Unreliable(0), Channel.Latest(1), Channel.Timely(2), Channel.Reliable(3), Channel.Ordered(0) }[place];
                Until(() => { ann.Send(channel, new byte[] { 255, place }); Thread.Sleep(20); return heard.Contains(place); }, ann, bob);
            }
            Until(() => { ann.Speak(new byte[] { 5 }); Thread.Sleep(20); return heard.Contains(5); }, ann, bob);
            Require((bob.Seat, bob.Room?.Id) == (1, room.Id) && ann.Stats is { Carrier: Carrier.Udp, PacketsSent: > 5, BytesReceived: > 0 });
            bob.Wait(bob.LeaveAsync());
            Equal(Throws<TickwireException>(() => bob.Send(Channel.Ordered(0), new byte[1]), "in no room").Status, Status.NotNow);
        }

        public static void TheTransportWorksAloneOnEachCarrier()
        {
            foreach (var (scheme, carrier) in new[] { ("", Carrier.Udp), ("tcp://", Carrier.Tcp) })
            {
                using var server = Host.Listen(new Config { Addresses = $"{scheme}127.0.0.1:0", Repair = "fast" });
                using var client = Host.Dial(server.Contact, out var peer);
                var (large, seen) = (Enumerable.Range(0, 50_000).Select(place => (byte)place).ToArray(), new List<HostEventKind>());
                Until(() =>
                {
                    while (server.Poll(out var news))
                    {
                        if (news.Kind == HostEventKind.Message) server.Send(news.Peer, news.Channel, news.Data);
                    }
                    while (client.Poll(out var news))
                    {
                        seen.Add(news.Kind);
                        if (news.Kind == HostEventKind.Connected) client.SendWithReceipt(peer, Channel.Reliable(9), large);
                        if (news.Kind != HostEventKind.Message) continue;
                        Require(news.Channel == Channel.Reliable(9) && news.Data.SequenceEqual(large) && client.StatsOf(peer)?.Carrier == carrier);
                        client.Disconnect(peer);
                    }
                    return seen.Contains(HostEventKind.Closed);
                });
                Require(seen.Contains(HostEventKind.Receipt) && seen.Contains(HostEventKind.Message), string.Join(" ", seen));
            }
        }

        public static void AGuestComesBackAndARefusalNamesItsCause()
        {
            var (url, device) = (Setting("URL"), $"\"quoted\" \\ {Guid.NewGuid()}");
            var first = Done(Account.LogInAsync(url, device));
            Equal(Done(Account.RefreshAsync(url, first.RefreshToken)).Player, first.Player);
            using var client = new Client(Done(Account.LogInAsync(url, device)).Contact);
            Equal(client.Wait(client.Connected).Player, first.Player);
            Throws<TickwireException>(() => Done(Account.LogInAsync(url, "nobody@game.example", "a wrong password")), "NOT_LOGGED_IN");
            Throws<TickwireException>(() => Done(Account.LogInAsync("nonsense", device)), "cannot log in");
            Equal(Throws<CallException>(() => client.Wait(client.FindMatchAsync(new Search { Mode = "chess" }))).Code, Code.NotFound);

            using var other = Host.Listen(new Config { Addresses = "127.0.0.1:0" });
            using var deceived = new Client(new Config { Addresses = Setting("PARTNER"), Key = other.Contact.Key });
            Throws<CallException>(() => deceived.Wait(deceived.PingAsync()), "key");
        }
    }
}

using System;
using Tickwire;
using Tickwire.Protocol;
using Tickwire.Unity;
using UnityEngine;
using static Tests.Program;

namespace Tests
{
    /// <summary>The Unity components, on a stand-in for the engine, in the stock server's arena.</summary>
    static class Components
    {
        public static void ObjectsFollowTheArenaByItsOwnSchemaAndLeavingPlayModeClosesAll()
        {
            Engine.Call(typeof(TickwireConnection), null, "CloseLeftovers");
            var (root, hero) = (new GameObject(), new GameObject());
            var (connection, world, mover, actor) = (root.AddComponent<TickwireConnection>(), root.AddComponent<ReplicatedWorld>(), hero.AddComponent<ReplicatedTransform>(), hero.AddComponent<ReplicatedAnimator>());
            hero.AddComponent<Animator>();
            (connection.url, world.connection, world.prefabs, mover.position, mover.rotation) = (Setting("URL"), connection, new[] { hero }, "body.place", "body.facing");
            (actor.state, actor.states) = ("body.action", new[] { "Move", "Dash", "Strike", "Down" });
            actor.parameters = new[] { new ReplicatedAnimator.Parameter { name = "Health", field = "body.health", type = AnimatorControllerParameterType.Int } };
            void Frames(Func<bool> isDone) => Until(() => Engine.Frame(root) && isDone());

            var connecting = connection.ConnectAsync();
            Frames(() => connecting.IsCompleted);
            var (client, match) = (Done(connecting), new HostedMatch(connection.Client, new MatchOptions("arena 2")));
            var finding = client.FindMatchAsync(new Search { Mode = "arena" });
            Frames(() => finding.IsCompleted && Engine.Made.Count == 10);
            Engine.Call(typeof(TickwireConnection), connection, "OnApplicationPause", true);
            Engine.Call(typeof(TickwireConnection), connection, "OnApplicationPause", false);
            var (last, place) = (Engine.Made[9], match.Scene[9].Numbers("Hero.body.place"));
            Equal((last.transform.localPosition.x, last.transform.localPosition.z), ((float)place[0], (float)place[1]));
            Require(place[0] != 0 && last.GetComponent<Animator>().Log.Contains("Move") && last.GetComponent<Animator>().Log.Contains("Health 100"));

            var leaving = client.LeaveAsync();
            Frames(() => leaving.IsCompleted && Engine.Made.Count == 0);
            UnityEditor.EditorApplication.LeavePlayMode();
            Throws<TickwireException>(client.Flush, "has been closed");
        }
    }
}

using System;
using Tickwire;
using Tickwire.Protocol;
using Tickwire.Unity;
using UnityEngine;

namespace SumoSample
{
    /// <summary>Put it on an empty object, start <c>tickwire serve</c>, and press play. The arrow keys push.</summary>
    [RequireComponent(typeof(TickwireConnection))]
    public sealed class SumoView : MonoBehaviour
    {
        readonly Sumo sumo = new();
        readonly Transform[] views = new Transform[Sumo.Players + Sumo.Crates];
        RelayedMatch match;
        string status = "Connecting";

        async void Start()
        {
            Make(PrimitiveType.Cylinder, new Vector3(2 * Sumo.RingRadius, 0.01f, 2 * Sumo.RingRadius));
            for (var place = 0; place < views.Length; place++)
            {
                views[place] = place < Sumo.Players ? Make(PrimitiveType.Sphere, new Vector3(2, 2, 2)) : Make(PrimitiveType.Cube, new Vector3(1, 1, 1));
            }
            var client = await GetComponent<TickwireConnection>().ConnectAsync();
            client.On<Verdict>(verdict => status = $"The match has ended {verdict.Result}");
            match = new RelayedMatch(client, sumo, new MatchOptions(Sumo.Build) { Rollback = true });
            match.Desync += Debug.LogError;
            await match.JoinAsync(Sumo.NewHeader(60));
            status = $"You are player {client.Seat + 1}";
        }

        void Update()
        {
            if (!sumo.HasStarted) return;
            match.SetPlainInput(new Stick(new Vec2(Fixed.FromDouble(Input.GetAxis("Horizontal")), Fixed.FromDouble(Input.GetAxis("Vertical")))));
            if (sumo.EndTick is long tick) match.Report(tick, sumo.Result);
            // Ticks come 30 times a second and rollbacks make jumps, so the eye is given a position that follows.
            var share = 1 - (float)Math.Exp(-30 * Time.deltaTime);
            for (var place = 0; place < views.Length; place++)
            {
                var body = sumo[place];
                views[place].localPosition = Vector3.Lerp(views[place].localPosition, new Vector3((float)body.Place.X, 0.5f, (float)body.Place.Y), share);
                views[place].localRotation = Quaternion.AngleAxis((float)body.Angle * Mathf.Rad2Deg, Vector3.down);
            }
        }

        void OnGUI() => GUILayout.Label($"{status}\n{sumo.Result}");

        void OnDestroy() => sumo.Dispose();

        Transform Make(PrimitiveType shape, Vector3 size)
        {
            var made = GameObject.CreatePrimitive(shape).transform;
            made.SetParent(transform, false);
            made.localScale = size;
            return made;
        }
    }
}

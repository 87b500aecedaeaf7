using System;
using System.Collections.Generic;
using UnityEngine;

namespace Tickwire.Unity
{
    /// <summary>Keeps an object in the scene for each entity of the connection's <see cref="HostedMatch"/>.</summary>
    public sealed class ReplicatedWorld : MonoBehaviour
    {
        public TickwireConnection connection;

        [Tooltip("One for each kind of entity, in the order of the server's enum. A kind with none is not shown.")]
        public GameObject[] prefabs = Array.Empty<GameObject>();

        /// <summary>Both are in order of id, as the entities are.</summary>
        List<Shown> shown = new(), before = new();

        void LateUpdate()
        {
            var client = connection.Client;
            var scene = client is { IsClosed: false, Room: not null, Match: HostedMatch match } ? match.Scene : default;
            (shown, before) = (before, shown);
            shown.Clear();
            var next = 0;
            for (var place = 0; place < scene.Count; place++)
            {
                var entity = scene[place];
                var kind = entity.Kind;
                while (next < before.Count && (before[next].Id < entity.Id || (before[next].Id == entity.Id && before[next].Kind != kind)))
                {
                    Destroy(before[next++].Object);
                }
                if (next < before.Count && before[next].Id == entity.Id) shown.Add(before[next++]);
                else if (kind < prefabs.Length && prefabs[kind] != null) shown.Add(new Shown(entity.Id, kind, Instantiate(prefabs[kind], transform)));
                else continue;
                foreach (var part in shown[shown.Count - 1].Parts)
                {
                    if (part != null) part.Show(entity);
                }
            }
            while (next < before.Count) Destroy(before[next++].Object);
        }

        readonly struct Shown
        {
            public readonly uint Id;
            public readonly int Kind;
            public readonly GameObject Object;
            public readonly ReplicatedPart[] Parts;

            public Shown(uint id, int kind, GameObject made) => (Id, Kind, Object, Parts) = (id, kind, made, made.GetComponentsInChildren<ReplicatedPart>());
        }
    }
}

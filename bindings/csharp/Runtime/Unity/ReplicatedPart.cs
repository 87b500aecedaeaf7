using UnityEngine;

namespace Tickwire.Unity
{
    /// <summary>A component that shows some of an entity, on a prefab of a <see cref="ReplicatedWorld"/>.</summary>
    public abstract class ReplicatedPart : MonoBehaviour
    {
        /// <summary>It is called in each frame, with the entity as it is to be drawn.</summary>
        public abstract void Show(in Entity entity);
    }
}

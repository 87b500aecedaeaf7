using UnityEngine;

namespace Tickwire.Unity
{
    /// <summary>Places and turns its object as an entity's fields say. They are interpolated already.</summary>
    public sealed class ReplicatedTransform : ReplicatedPart
    {
        [Tooltip("The path of a vector of two or three, such as body.place.")]
        public string position = "place";

        [Tooltip("The path of a quaternion, or of an angle in radians from the x axis toward the second. It may be empty.")]
        public string rotation = "";

        [Tooltip("Whether a vector of two lies on the ground, as x and z. Otherwise it is x and y.")]
        public bool isOnGround = true;

        public override void Show(in Entity entity)
        {
            var place = entity.Numbers(position);
            if (place.Length == 3) transform.localPosition = new Vector3((float)place[0], (float)place[1], (float)place[2]);
            if (place.Length == 2) transform.localPosition = isOnGround ? new Vector3((float)place[0], 0, (float)place[1]) : new Vector3((float)place[0], (float)place[1], 0);
            var turn = string.IsNullOrEmpty(rotation) ? default : entity.Numbers(rotation);
            if (turn.Length == 4) transform.localRotation = new Quaternion((float)turn[0], (float)turn[1], (float)turn[2], (float)turn[3]).normalized;
            if (turn.Length == 1) transform.localRotation = Quaternion.AngleAxis((float)turn[0] * Mathf.Rad2Deg, isOnGround ? Vector3.down : Vector3.forward);
        }
    }
}

using System;
using UnityEngine;

namespace Tickwire.Unity
{
    /// <summary>Has its animator play the state that an entity's field names, and sets its parameters from others.</summary>
    [RequireComponent(typeof(Animator))]
    public sealed class ReplicatedAnimator : ReplicatedPart
    {
        [Tooltip("The path of an enum or a number, such as body.action. It may be empty.")]
        public string state = "";

        [Tooltip("The animator's state for each of its values.")]
        public string[] states = Array.Empty<string>();

        [Tooltip("The seconds of a change of state.")]
        public float fade = 0.1f;

        public Parameter[] parameters = Array.Empty<Parameter>();

        Animator animator;
        int playing = -1;

        public override void Show(in Entity entity)
        {
            if (animator == null) animator = GetComponent<Animator>();
            var wanted = string.IsNullOrEmpty(state) ? -1 : (int)(entity.Number(state) ?? -1);
            if (wanted != playing && wanted >= 0 && wanted < states.Length) animator.CrossFadeInFixedTime(states[playing = wanted], fade);
            foreach (var parameter in parameters)
            {
                if (entity.Number(parameter.field) is not double value) continue;
                if (parameter.type == AnimatorControllerParameterType.Float) animator.SetFloat(parameter.name, (float)value);
                if (parameter.type == AnimatorControllerParameterType.Int) animator.SetInteger(parameter.name, (int)value);
                if (parameter.type == AnimatorControllerParameterType.Bool) animator.SetBool(parameter.name, value != 0);
            }
        }

        /// <summary>A parameter of the animator, and the path of the field that sets it.</summary>
        [Serializable]
        public struct Parameter
        {
            public string name, field;
            public AnimatorControllerParameterType type;
        }
    }
}

// As much of Unity's API as the package uses, so that its components compile and run without the editor.
using System;
using System.Collections.Generic;
using System.Linq;
using System.Reflection;

namespace UnityEditor
{
    public enum PlayModeStateChange { EnteredEditMode }

    public class InitializeOnLoadMethodAttribute : Attribute { }

    public static class EditorApplication
    {
        public static event Action<PlayModeStateChange> playModeStateChanged;
        public static void LeavePlayMode() => playModeStateChanged(PlayModeStateChange.EnteredEditMode);
    }

    public static class AssemblyReloadEvents
    {
        public static event Action beforeAssemblyReload { add { } remove { } }
    }
}

namespace UnityEngine
{
    public enum NetworkReachability { NotReachable }
    public enum AnimatorControllerParameterType { Float = 1, Int = 3, Bool = 4 }
    public enum PrimitiveType { Sphere, Cylinder, Cube }

    public static class Engine
    {
        public static readonly List<GameObject> Made = new();

        public static void Call(Type type, object target, string name, params object[] arguments) =>
            type.GetMethod(name, BindingFlags.NonPublic | BindingFlags.Instance | BindingFlags.Static)?.Invoke(target, arguments);

        public static bool Frame(GameObject root)
        {
            foreach (var name in new[] { "Update", "LateUpdate" }) root.Parts.ForEach(part => Call(part.GetType(), part, name));
            return true;
        }
    }

    public class Object
    {
        public static void Destroy(Object made) => Engine.Made.Remove((GameObject)made);

        public static GameObject Instantiate(GameObject prefab, Transform parent)
        {
            var made = new GameObject();
            made.Parts.AddRange(prefab.Parts.Select(part => (Component)part.MemberwiseClone()));
            made.Parts.ForEach(part => part.gameObject = made);
            Engine.Made.Add(made);
            return made;
        }
    }

    public class GameObject : Object
    {
        public readonly List<Component> Parts = new();
        public readonly Transform transform = new();

        public static GameObject CreatePrimitive(PrimitiveType shape) => new();
        public T GetComponent<T>() => Parts.OfType<T>().First();
        public T[] GetComponentsInChildren<T>() => Parts.OfType<T>().ToArray();

        public T AddComponent<T>() where T : Component, new()
        {
            Parts.Add(new T { gameObject = this });
            return GetComponent<T>();
        }
    }

    public class Component : Object
    {
        public GameObject gameObject;
        public Transform transform => gameObject.transform;
        public T GetComponent<T>() => gameObject.GetComponent<T>();
    }

    public class MonoBehaviour : Component { }

    public class Transform
    {
        public Vector3 localPosition, localScale;
        public Quaternion localRotation;
        public void SetParent(Transform parent, bool worldPositionStays) { }
    }

    public class Animator : Component
    {
        public readonly HashSet<string> Log = new();
        public void CrossFadeInFixedTime(string state, float seconds) => Log.Add(state);
        public void SetFloat(string name, float value) => Log.Add($"{name} {value}");
        public void SetInteger(string name, int value) => Log.Add($"{name} {value}");
        public void SetBool(string name, bool value) => Log.Add($"{name} {value}");
    }

    public struct Vector3
    {
        public float x, y, z;
        public Vector3(float x, float y, float z) => (this.x, this.y, this.z) = (x, y, z);
        public static Vector3 down => new(0, -1, 0);
        public static Vector3 forward => new(0, 0, 1);
        public static Vector3 Lerp(Vector3 from, Vector3 to, float share) => to;
    }

    public struct Quaternion
    {
        public Quaternion(float x, float y, float z, float w) { }
        public Quaternion normalized => this;
        public static Quaternion AngleAxis(float degrees, Vector3 axis) => default;
    }

    public static class Application
    {
        public static string version => "1.0";
        public static NetworkReachability internetReachability => default;
    }

    public static class PlayerPrefs
    {
        static readonly Dictionary<string, string> all = new();
        public static bool HasKey(string key) => all.ContainsKey(key);
        public static string GetString(string key) => all[key];
        public static void SetString(string key, string value) => all[key] = value;
        public static void Save() { }
    }

    public static class Mathf { public const float Rad2Deg = 57.29578f; }
    public static class Time { public static float deltaTime => 0.016f; }
    public static class Input { public static float GetAxis(string name) => 0; }
    public static class Debug { public static void LogError(object message) => Console.Error.WriteLine(message); }
    public static class GUILayout { public static void Label(string text) { } }
    public class TooltipAttribute : Attribute { public TooltipAttribute(string text) { } }
    public class RequireComponent : Attribute { public RequireComponent(Type type) { } }
    public class DefaultExecutionOrder : Attribute { public DefaultExecutionOrder(int order) { } }
}

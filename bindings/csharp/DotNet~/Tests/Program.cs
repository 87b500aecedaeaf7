using System;
using System.Linq;
using System.Reflection;
using System.Threading;
using System.Threading.Tasks;
using Tickwire;

namespace Tests
{
    /// <summary>Runs the public methods of the classes that are named, since there is no test framework without NuGet.</summary>
    static class Program
    {
        public static string Setting(string name) => Environment.GetEnvironmentVariable(name) ?? throw new InvalidOperationException($"{name} is not set");

        public static Client Connect(string link = null) => new(new Config { Addresses = Setting("PARTNER"), IsUnpinned = true, Link = link });

        public static void Require(bool truth, object detail = null)
        {
            if (!truth) throw new InvalidOperationException($"it does not hold: {detail}");
        }

        public static void Equal<T>(T found, T wanted) => Require(Equals(found, wanted), $"{found} is {wanted}");

        public static T Throws<T>(Action action, string words = "") where T : Exception
        {
            try
            {
                action();
            }
            catch (T error)
            {
                Require(error.Message.Contains(words), $"\"{error.Message}\" has \"{words}\"");
                return error;
            }
            throw new InvalidOperationException($"there was no {typeof(T).Name}");
        }

        public static T Done<T>(Task<T> task) => task.GetAwaiter().GetResult();

        /// <summary>The script's time limit ends a wait that is in vain.</summary>
        public static void Until(Func<bool> isDone, params Client[] clients)
        {
            for (; !isDone(); Thread.Sleep(1))
            {
                foreach (var client in clients) client.Update();
            }
        }

        static void Main(string[] args)
        {
            foreach (var test in args.SelectMany(name => Type.GetType($"Tests.{name}", true).GetMethods(BindingFlags.Public | BindingFlags.Static)))
            {
                test.Invoke(null, null);
                Console.WriteLine($"ok {test.DeclaringType.Name}.{test.Name}");
            }
        }
    }
}

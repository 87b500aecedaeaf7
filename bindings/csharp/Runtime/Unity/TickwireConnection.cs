using System;
using System.Threading.Tasks;
using UnityEngine;

namespace Tickwire.Unity
{
    /// <summary>Keeps a <see cref="Tickwire.Client"/> updated, and tells it when the app sleeps and when the network changes.</summary>
    [DefaultExecutionOrder(-100)]
    public sealed class TickwireConnection : MonoBehaviour
    {
        const string DeviceKey = "tickwire.device";

        [Tooltip("Where players log in, as guests of this device.")]
        public string url = "http://127.0.0.1:7778";

        [Tooltip("A bad network to test on, such as 4g.")]
        public string link;

        [Tooltip("That of the game's protocol: the generated Calls.Version.")]
        public ushort version = 1;

        NetworkReachability network;

        public Account Account { get; private set; }

        public Client Client { get; private set; }

        /// <summary>Logs in as a guest and connects, in the place of any earlier session.</summary>
        public async Task<Client> ConnectAsync()
        {
            if (!PlayerPrefs.HasKey(DeviceKey))
            {
                var secret = new byte[24];
                System.Security.Cryptography.RandomNumberGenerator.Fill(secret);
                PlayerPrefs.SetString(DeviceKey, Convert.ToBase64String(secret));
                PlayerPrefs.Save();
            }
            return await ConnectAsync(await Account.LogInAsync(url, PlayerPrefs.GetString(DeviceKey)));
        }

        /// <summary>The same for a player who has logged in another way.</summary>
        public async Task<Client> ConnectAsync(Account account)
        {
            if (this == null) throw new OperationCanceledException("the connection was destroyed during the login");
            Client?.Dispose();
            (account.Contact.Link, account.Contact.Version, account.Contact.Label) = (link, version, Application.version);
            var client = new Client(account.Contact);
            (Account, Client, network) = (account, client, Application.internetReachability);
            await client.Connected;
            return client;
        }

#if UNITY_EDITOR
        /// <summary>The editor keeps the native library loaded, and with it whatever a script has left open.</summary>
        [UnityEditor.InitializeOnLoadMethod]
        static void CloseLeftovers()
        {
            UnityEditor.AssemblyReloadEvents.beforeAssemblyReload += Library.CloseAll;
            UnityEditor.EditorApplication.playModeStateChanged += change =>
            {
                if (change == UnityEditor.PlayModeStateChange.EnteredEditMode) Library.CloseAll();
            };
        }
#endif

        void Update()
        {
            if (Client == null || Client.IsClosed) return;
            if (network != (network = Application.internetReachability)) Client.NetworkChanged();
            Client.Update();
        }

        void OnApplicationPause(bool isPaused)
        {
            if (Client == null || Client.IsClosed) return;
            if (isPaused) Client.Suspend();
            else Client.Resume();
        }

        void OnDestroy() => Client?.Dispose();
    }
}

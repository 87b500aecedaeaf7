using System;
using System.Net.Http;
using System.Threading.Tasks;

namespace Tickwire
{
    /// <summary>A player who has logged in. A refusal is a <see cref="TickwireException"/> whose message begins with the server's code.</summary>
    public sealed class Account
    {
        static readonly HttpClient web = new(new HttpClientHandler { AllowAutoRedirect = false })
        {
            Timeout = TimeSpan.FromSeconds(15),
            MaxResponseContentBufferSize = 1 << 20,
        };

        Account(byte[] json)
        {
            using var answer = new Login(json);
            (Player, AccessToken, RefreshToken) = (answer["player"], answer["access_token"], answer["refresh_token"]);
            Contact = new Config { Addresses = answer["addresses"], Token = answer["connect_token"] };
            HeldRoom = ulong.TryParse(answer["room"], out var room) ? room : null;
        }

        public string Player { get; }

        /// <summary>The bearer token for the server's other HTTP routes, such as saves and the shop.</summary>
        public string AccessToken { get; }

        public string RefreshToken { get; }

        /// <summary>What one <see cref="Client"/> connects with, within two minutes.</summary>
        public Config Contact { get; }

        /// <summary>The room that still holds a seat for the player, if their app was killed.</summary>
        public ulong? HeldRoom { get; }

        /// <summary><paramref name="device"/> is a secret: make it at random, and keep it. A new one gets a new account.</summary>
        public static Task<Account> LogInAsync(string url, string device) => LogIn(url, pins => new TwLogin { device = pins.Of(device) });

        public static Task<Account> LogInAsync(string url, string email, string password) =>
            LogIn(url, pins => new TwLogin { email = pins.Of(email), password = pins.Of(password) });

        /// <summary>By the token of an outside identity.</summary>
        public static Task<Account> LogInByIdentityAsync(string url, string issuer, string token) =>
            LogIn(url, pins => new TwLogin { issuer = pins.Of(issuer), token = pins.Of(token) });

        public static Task<Account> RefreshAsync(string url, string refreshToken) =>
            LogIn(url, pins => new TwLogin { refresh_token = pins.Of(refreshToken) }, "refresh");

        static async Task<Account> LogIn(string url, Func<Pins, TwLogin> proof, string route = "login")
        {
            var body = new ByteArrayContent(BodyOf(proof)) { Headers = { { "Content-Type", "application/json" } } };
            try
            {
                using var answer = await web.PostAsync(new Uri($"{url?.TrimEnd('/')}/v1/{route}"), body).ConfigureAwait(false);
                return new Account(await answer.Content.ReadAsByteArrayAsync().ConfigureAwait(false));
            }
            catch (Exception error) when (error is not TickwireException)
            {
                throw new TickwireException(Status.System, $"cannot log in at \"{url}\": {error.GetBaseException().Message}");
            }
        }

        static unsafe byte[] BodyOf(Func<Pins, TwLogin> proof)
        {
            Library.CheckVersion();
            using var pins = new Pins();
            var (login, body) = (proof(pins), Scratch.Results);
            login.size = (uint)sizeof(TwLogin);
            int status;
            do status = Native.tw_login_body(&login, body.Buffer); while (body.Grew(status));
            Library.Check(status);
            return body.Span.ToArray();
        }

        sealed unsafe class Login : Handle
        {
            public Login(byte[] json)
            {
                uint id;
                fixed (byte* start = json) Own(Native.tw_account_open(Scratch.Of(start, json.Length), &id), id);
            }

            public string this[string name]
            {
                get
                {
                    var text = Scratch.Results;
                    int status;
                    do status = Native.tw_account_field(Id, Scratch.Text(name), text.Buffer); while (text.Grew(status));
                    return Check(status) ? Scratch.ToText(text.Span) : null;
                }
            }
        }
    }
}

using System;
using System.Collections.Generic;
using System.Threading;
using System.Threading.Tasks;
using Tickwire.Protocol;

namespace Tickwire
{
    public sealed partial class Client
    {
        /// <summary>Code that has awaited something else may call from another thread, so it is locked.</summary>
        readonly Dictionary<ulong, Pending> calls = new();

        /// <summary>Reads an answer, and gives what ends its task.</summary>
        delegate Action Pending(uint code, ReadOnlySpan<byte> data);

        /// <summary>Sends a message that wants no answer, once the client is <see cref="Connected"/>.</summary>
        public unsafe void Notify<T>(T message) where T : struct, IMessage
        {
            var bytes = Schema.Encode(message);
            fixed (byte* start = &Scratch.Start(bytes)) Check(Native.tw_client_notify(Id, message.Route, Scratch.Of(start, bytes.Length)));
        }

        /// <summary>What a generated stub, such as <c>JoinAsync</c>, does. Every call ends: with its response or a <see cref="CallException"/>.</summary>
        public async Task<TResponse> CallAsync<TRequest, TResponse, TError>(TRequest request, Answer<TResponse, TError> answer, CallOptions options)
            where TRequest : struct, IMessage
        {
            var (bytes, result) = (Schema.Encode(request).ToArray(), new TaskCompletionSource<TResponse>());
            if (!Connected.IsCompleted)
            {
                // With no limit of its own, it waits out the server's queue.
                var limit = Task.Delay(options.Timeout > TimeSpan.Zero ? options.Timeout : Timeout.InfiniteTimeSpan, options.Cancellation);
                await Task.WhenAny(Connected, limit);
            }
            options.Cancellation.ThrowIfCancellationRequested();
            await (Connected.IsCompleted ? Connected : throw new CallException(Code.Deadline, "the server did not let the player in in time"));
            var id = Call(request.Route, answer.IsCritical, bytes, options, (code, data) =>
            {
                try
                {
                    var response = answer.Read(code, data);
                    return () => result.SetResult(response);
                }
                catch (TickwireException error)
                {
                    var isCancelled = code == (uint)Code.Cancelled && options.Cancellation.IsCancellationRequested;
                    return () => _ = isCancelled ? result.TrySetCanceled(options.Cancellation) : result.TrySetException(error);
                }
            });
            using (options.Cancellation.Register(() => _ = Native.tw_client_cancel(Id, id))) return await result.Task;
        }

        /// <summary>Looks for a match, and ends when the player is in its room. It accepts one that is proposed.</summary>
        public async Task<Entered> FindMatchAsync(Search search, CancellationToken cancellation = default)
        {
            var found = new TaskCompletionSource<Entered>();
            void Fail(Exception why) => endings.Enqueue(() => found.TrySetException(why));
            using var entering = On<Entered>(entered => endings.Enqueue(() => found.TrySetResult(entered)));
            using var searching = On<Searching>(news =>
            {
                if (news.Kind == Searching.Tag.Proposed) _ = this.AcceptAsync();
                if (news.Kind == Searching.Tag.Ended) Fail(new CallException((Code)news.Ended.Code, news.Ended.Text));
            });
            Closed += Fail;
            using var closing = new Subscription(() => Closed -= Fail);
            await this.PingAsync(options: new CallOptions { Cancellation = cancellation });
            search.Build ??= Match?.Build;
            await this.SearchAsync(search);
            using (cancellation.Register(async () => await StopSearch(found))) return await found.Task;
        }

        /// <summary>If it is too late for that, the match stands.</summary>
        async Task StopSearch(TaskCompletionSource<Entered> found)
        {
            try
            {
                await this.StopSearchAsync();
                found.TrySetCanceled();
            }
            catch (TickwireException) { }
        }

        unsafe ulong Call(uint route, bool isCritical, byte[] request, CallOptions options, Pending pending)
        {
            var call = new TwCall { size = (uint)sizeof(TwCall), route = route, flags = isCritical ? Native.TW_CRITICAL : 0 };
            call.timeout_ms = (uint)Math.Clamp(Math.Ceiling(options.Timeout.TotalMilliseconds), 0, uint.MaxValue);
            (call.key_high, call.key_low) = (options.Key?.High ?? 0, options.Key?.Low ?? 0);
            lock (calls)
            {
                fixed (byte* start = request) Check(Native.tw_client_call(Id, &call, Scratch.Of(start, request.Length)));
                calls.Add(call.id, pending);
            }
            if (options.Key != null) (options.Key.High, options.Key.Low) = (call.key_high, call.key_low);
            return call.id;
        }

        /// <summary>For a call that the library has made.</summary>
        internal void OnFailure(ulong id, Action<string> tell)
        {
            lock (calls) calls.Add(id, (code, data) => Telling(code == 0 ? null : tell, Scratch.ToText(data)));
        }

        static Action Telling(Action<string> tell, string why) => () => tell?.Invoke(why);

        void TellAnswer(ulong id, uint code, ReadOnlySpan<byte> data)
        {
            lock (calls)
            {
                if (calls.Remove(id, out var pending)) endings.Enqueue(pending(code, data));
            }
        }

        List<Pending> TakeCalls()
        {
            lock (calls)
            {
                var all = new List<Pending>(calls.Values);
                calls.Clear();
                return all;
            }
        }
    }
}

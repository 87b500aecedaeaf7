using System;
using System.Threading;
using Tickwire.Protocol;

namespace Tickwire
{
    /// <summary>A call has failed for a reason that any can have, or the session has ended.</summary>
    public class CallException : TickwireException
    {
        public CallException(Code code, string message) : base(Status.Refused, message) => Code = code;

        /// <summary>Those from 1,000 up are the game's. It is 0 for a request's own error.</summary>
        public Code Code { get; }
    }

    /// <summary>A call has failed with the request's own error.</summary>
    public sealed class CallException<TError> : CallException
    {
        public CallException(TError error) : base(0, $"the server has answered {error}") => Error = error;

        public TError Error { get; }
    }

    /// <summary>Names one purchase, or another critical request. The first call fills it, and one that repeats it gets the same answer.</summary>
    public sealed class CallKey
    {
        public ulong High { get; set; }

        public ulong Low { get; set; }
    }

    /// <summary>The settings of one call.</summary>
    public struct CallOptions
    {
        /// <summary>Default 15 s.</summary>
        public TimeSpan Timeout { get; set; }

        public CallKey Key { get; set; }

        /// <summary>The call may still have had its effect.</summary>
        public CancellationToken Cancellation { get; set; }
    }

    /// <summary>How a request's answer is read, for generated code.</summary>
    public sealed class Answer<TResponse, TError>
    {
        internal readonly bool IsCritical;
        readonly Schema responseSchema, errorSchema;
        readonly Reading<TResponse> response;
        readonly Reading<TError> error;

        public Answer(bool isCritical, Schema responseSchema, Reading<TResponse> response, Schema errorSchema, Reading<TError> error) =>
            (IsCritical, this.responseSchema, this.response, this.errorSchema, this.error) = (isCritical, responseSchema, response, errorSchema, error);

        internal TResponse Read(uint code, ReadOnlySpan<byte> data)
        {
            if (code is not (0 or Native.TW_OWN_ERROR)) throw new CallException((Code)code, Scratch.ToText(data));
            var reader = (code == 0 ? responseSchema : errorSchema).Read(data);
            return code == 0 || !reader.Bool() ? response(ref reader) : throw new CallException<TError>(error(ref reader));
        }
    }
}

# shellcheck shell=bash
# Builds the C# tests for .NET and for Mono, with the partner's protocol and the code of the docs. It needs what
# `cargo test --workspace` and `bindings/plugin` have built.
out=target/bindings
tickwire=target/debug/tickwire
partner=target/debug/examples/partner
projects="bindings/csharp/DotNet~"
export DOTNET_CLI_TELEMETRY_OPTOUT=1 DOTNET_NOLOGO=1 DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE=1 LD_LIBRARY_PATH="$PWD/target/native"

# The code in a doc's blocks of one language.
code_of() { sed -n "/^\`\`\`$2\$/,/^\`\`\`\$/{/^\`\`\`/d;p}" "$1"; }

# Nearest to Unity: C# 9 against Mono's class library, in the package's own assemblies.
for_mono() {
  local sdk
  sdk=$(dotnet --list-sdks | tail -1 | sed -E 's/(.*) \[(.*)\]/\2\/\1/')
  dotnet "$sdk/Roslyn/bincore/csc.dll" -nologo -noconfig -nostdlib -langversion:9 -unsafe -optimize -warnaserror \
    -r:/usr/lib/mono/4.5/{mscorlib,System,System.Core,System.Net.Http}.dll "$@"
}

build_csharp() {
  rm -rf "$out"
  mkdir -p "$out/mono"
  "$partner" schema >"$out/protocol.json"
  "$tickwire" schema gen --lang csharp "$out/protocol.json" --out "$out/Game.cs" >/dev/null
  code_of docs/csharp.md csharp >"$out/QuickStart.cs"
  for project in Sumo Tests; do
    dotnet build "$projects/$project" --configuration Release --verbosity quiet --disable-build-servers >"$out/build.log" || { cat "$out/build.log" && return 1; }
  done
  echo '[assembly: System.Runtime.CompilerServices.InternalsVisibleTo("Tests")]' >"$out/mono/Friend.cs"
  for_mono -target:library -out:"$out/mono/Tickwire.dll" -recurse:'bindings/csharp/Runtime/Core/*.cs' "$out/mono/Friend.cs"
  for_mono -out:"$out/mono/Tests.exe" -main:Tests.Program -define:UNITY_EDITOR -r:"$out/mono/Tickwire.dll" \
    "$projects"/Tests/*.cs bindings/csharp/{Runtime/Unity,Samples~/Sumo}/*.cs "$out"/*.cs
}

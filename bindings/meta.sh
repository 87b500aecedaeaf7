# shellcheck shell=bash
# Unity's .meta files. A GUID is made from the path within the package, so every build has the same.

meta_head() {
  printf 'fileFormatVersion: 2\nguid: %s\n' "$(printf 'dev.tickwire.client/%s' "$1" | git hash-object --stdin | cut -c1-32)"
}

# Gives one to each file and folder of a package that has none. Unity does not look into a folder that ends in a tilde.
add_metas() {
  local path importer
  (cd "$1" && find . -mindepth 1 -name 'DotNet~' -prune -o ! -name '*.meta' ! -name '*~' ! -name '.*' -print) | while read -r path; do
    case $path in
      *.cs) importer=MonoImporter ;;
      *.asmdef) importer=AssemblyDefinitionImporter ;;
      ./package.json) importer=PackageManifestImporter ;;
      *.md) importer=TextScriptImporter ;;
      *) importer=DefaultImporter ;;
    esac
    [ -f "$1/$path.meta" ] || {
      meta_head "${path#./}"
      [ ! -d "$1/$path" ] || echo "folderAsset: yes"
      printf '%s:\n  externalObjects: {}\n' "$importer"
    } >"$1/$path.meta"
  done
}

# A package, the path of a plug-in in it, its platform, its processor, and the editor's system if that runs it.
plugin_meta() {
  {
    meta_head "$2"
    printf 'PluginImporter:\n  externalObjects: {}\n  serializedVersion: 2\n  platformData:\n'
    printf '  - first:\n      Any: \n    second:\n      enabled: 0\n      settings: {}\n'
    printf '  - first:\n      %s\n    second:\n      enabled: 1\n      settings:\n        CPU: %s\n' "$3" "$4"
    [ -z "${5:-}" ] || printf '  - first:\n      Editor: Editor\n    second:\n      enabled: 1\n      settings:\n        CPU: %s\n        DefaultValueInitialized: true\n        OS: %s\n' "$4" "$5"
  } >"$1/$2.meta"
}

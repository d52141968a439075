# pre-commit makes a hook's environment inside its copy of this repository, so the script is beside sys.prefix.
- id: judgevet
  name: judgevet
  description: Gate the changed files with a policy, on a remote provider.
  entry: >-
    python -I -c "import runpy, sys;
    runpy.run_path(sys.prefix + '/../integrations/pre_commit_hook.py', run_name='__main__')"
  args: [--questions-file, questions.json, --policy, policy.json, --]
  language: python
  # Not `types: [text]`, which skips UTF-16, and any text with a control character in it.
  types: []
  exclude_types: &not-text [directory, audio, bitmap, bzip2, eot, gif, gzip, icon, jpeg, otf, pdf, png, tar, tiff, ttf, webp, woff, woff2, zip]
  require_serial: true

- id: judgevet-local
  name: judgevet (local model)
  description: Gate the changed files with a policy, on this machine and with no key.
  entry: >-
    python -I -c "import runpy, sys;
    runpy.run_path(sys.prefix + '/../integrations/pre_commit_hook.py', run_name='__main__')" --provider local
  args: [--questions-file, questions.json, --policy, policy.json, --]
  language: python
  additional_dependencies: [".[local]"]
  types: []
  exclude_types: *not-text
  require_serial: true

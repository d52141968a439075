- id: judgevet
  name: judgevet
  description: Gate the changed files with a policy, on a remote provider.
  entry: judgevet-hook
  args: [--questions-file, questions.json, --policy, policy.json, --]
  language: python
  # Not `types: [text]`, which skips UTF-16, and any text with a control character in it.
  types: []
  exclude_types: &not-text [directory, audio, bitmap, bzip2, eot, gif, gzip, icon, jpeg, otf, pdf, png, tar, tiff, ttf, webp, woff, woff2, zip]
  require_serial: true

- id: judgevet-local
  name: judgevet (local model)
  description: Gate the changed files with a policy, on this machine and with no key.
  entry: judgevet-hook --provider local
  args: [--questions-file, questions.json, --policy, policy.json, --]
  language: python
  language_version: python3.14  # ONNX Runtime has no build for 3.15 yet
  additional_dependencies: [".[local]"]
  types: []
  exclude_types: *not-text
  require_serial: true

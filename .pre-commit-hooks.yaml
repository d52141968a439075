# End `args` with "--", so that no file's name can pass for an option.
- id: judgevet
  name: judgevet
  description: Gate the changed files with a policy, on a remote provider.
  entry: judgevet batch --files
  args: [--questions-file, questions.json, --policy, policy.json, --]
  language: python
  types: [text]
  require_serial: true

- id: judgevet-local
  name: judgevet (local model)
  description: Gate the changed files with a policy, on this machine and with no key.
  entry: judgevet batch --files --provider local
  args: [--questions-file, questions.json, --policy, policy.json, --]
  language: python
  additional_dependencies: [".[local]"]
  types: [text]
  require_serial: true

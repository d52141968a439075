name: judgevet
description: Gate changed files with a policy that the change itself cannot loosen.

inputs:
  files:
    description: The files to gate, one pattern a line, as git pathspecs or GitHub path filters. Each must match a tracked file.
    default: "*.md"
  questions:
    description: The questions file.
    default: questions.json
  policy:
    description: The policy file.
    default: policy.json
  gate:
    description: A gate folder, in place of questions, policy, provider, model and windows.
    default: ""
  rules-from:
    description: Where the questions and the policy, or the gate folder, are read, "base" or "head".
    default: base
  base:
    description: The commit to compare with. With none, every matching file is gated.
    default: ${{ github.event.pull_request.base.sha || github.event.merge_group.base_sha || github.event.before }}
  head:
    description: The commit to gate. By default the one that the event is about, or else the checked-out one.
    default: ""
  provider:
    description: The provider. Give its key in `env`.
    default: typesafe
  model:
    description: The model, if not the provider's default.
    default: ""
  windows:
    description: For long files on the local model, "any" or "all", or QUESTION=any and so on, one a line.
    default: ""
  fail-on-unmet:
    description: With "false", a fail or a review only sets the outputs. A broken tool always fails the step.
    default: "true"

outputs:
  result:
    description: pass, review or fail; or error, when there is no verdict.
    value: ${{ steps.gate.outputs.result || 'error' }}
  status:
    description: judgevet's exit status.
    value: ${{ steps.gate.outputs.status || '1' }}

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v7
      with:
        python-version: "3.14"
        update-environment: false
    - id: gate
      shell: bash
      env:
        JUDGEVET_PYTHON: ${{ steps.python.outputs.python-path }}
        INPUT_FILES: ${{ inputs.files }}
        INPUT_QUESTIONS: ${{ inputs.questions }}
        INPUT_POLICY: ${{ inputs.policy }}
        INPUT_GATE: ${{ inputs.gate }}
        INPUT_RULES_FROM: ${{ inputs.rules-from }}
        INPUT_BASE: ${{ inputs.base }}
        INPUT_HEAD: ${{ inputs.head }}
        INPUT_PROVIDER: ${{ inputs.provider }}
        INPUT_MODEL: ${{ inputs.model }}
        INPUT_WINDOWS: ${{ inputs.windows }}
        INPUT_FAIL_ON_UNMET: ${{ inputs.fail-on-unmet }}
      # -I keeps the checked-out files off Python's path.
      run: |
        tools="$RUNNER_TEMP/judgevet"
        extra=""
        if [ "$INPUT_PROVIDER" = local ] || [ -n "$INPUT_GATE" ]; then extra="[local]"; fi
        "$JUDGEVET_PYTHON" -I -m venv "$tools"
        "$tools/bin/python" -I -m pip install --quiet "$GITHUB_ACTION_PATH$extra"
        "$tools/bin/python" -I -X utf8 "$GITHUB_ACTION_PATH/integrations/github_action.py"

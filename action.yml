name: tfk8s
description: Plan or apply Kubernetes manifests with tfk8s, and write the result to the job summary.
branding:
  icon: layers
  color: purple

inputs:
  action:
    description: One of plan, apply, history and rollback. A rollback needs --yes among the args.
    default: plan
  args:
    description: Flags for tfk8s, split at spaces and line ends. Quotes keep words together. No shell reads them.
    required: true
  chart-username:
    description: A user of the chart's repository.
    default: ""
  chart-password:
    description: That user's password. It reaches no program's arguments.
    default: ""
  working-directory:
    description: The folder to run in.
    default: "."
  command:
    description: How to start an installed tfk8s. Without it, the action builds the version that it was checked out at.
    default: ""

outputs:
  changed:
    description: "true if objects would be changed (plan) or were changed (apply), else false."
    value: ${{ steps.run.outputs.changed }}
  drift:
    description: "true if any object was changed or deleted outside tfk8s, else false."
    value: ${{ steps.run.outputs.drift }}
  create:
    description: The number of objects to create, or created.
    value: ${{ steps.run.outputs.create }}
  update:
    description: The number of objects to update, or updated.
    value: ${{ steps.run.outputs.update }}
  adopt:
    description: The number of objects to adopt, or adopted.
    value: ${{ steps.run.outputs.adopt }}
  replace:
    description: The number of objects to replace, or replaced.
    value: ${{ steps.run.outputs.replace }}
  delete:
    description: The number of objects to delete, or deleted.
    value: ${{ steps.run.outputs.delete }}
  keep:
    description: The number of objects that left the manifests and stay in the cluster.
    value: ${{ steps.run.outputs.keep }}
  unchanged:
    description: The number of unchanged objects.
    value: ${{ steps.run.outputs.unchanged }}
  exit-code:
    description: The exit code of tfk8s.
    value: ${{ steps.run.outputs.exit-code }}
  markdown-file:
    description: The path of the result as markdown, fit for a pull request comment.
    value: ${{ steps.run.outputs.markdown-file }}
  json-file:
    description: The path of the result as JSON. It holds the values of --read, which may be secret.
    value: ${{ steps.run.outputs.json-file }}

runs:
  using: composite
  steps:
    - name: Build tfk8s
      if: inputs.command == ''
      shell: bash
      working-directory: ${{ github.action_path }}
      run: |
        if [ ! -f dist/tfk8s.cjs ]; then
          npm ci --include=dev --ignore-scripts --no-audit --no-fund
          node scripts/build.js
        fi

    - name: Run tfk8s
      id: run
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        INPUT_ACTION: ${{ inputs.action }}
        INPUT_ARGS: ${{ inputs.args }}
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_CHART_USERNAME: ${{ inputs.chart-username }}
        INPUT_CHART_PASSWORD: ${{ inputs.chart-password }}
      # With exec, a cancelled job's signal reaches tfk8s, which then saves the inventory and releases the lock.
      run: exec node "$GITHUB_ACTION_PATH/action/main.js"

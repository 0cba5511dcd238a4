# Completions for tfk8s, made by `tfk8s completion`. Do not edit.

_tfk8s() {
  local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]} flags="" words=""
  COMPREPLY=()
  # Bash splits --flag=value into three words.
  if [[ $current == = ]]; then
    current=""
  elif [[ $previous == = ]]; then
    previous=${COMP_WORDS[COMP_CWORD - 2]}
  fi

  if ((COMP_CWORD == 1)); then
    flags="--help --version" words="apply plan diff destroy render status history rollback forget bridge cluster-api external provider completion help"
  else
    local command=${COMP_WORDS[1]}
    case $command in
      bridge | cluster-api) ((COMP_CWORD > 2)) && command+=/${COMP_WORDS[2]} ;;
    esac
    case $command in
      apply) flags="--filename --template --raw --recursive --kustomize --enable-helm --chart --chart-version --chart-repo --chart-username --chart-ca-file --verify --keyring --dependency-update --skip-crds --values --set --set-string --set-file --var-file --sensitive-var-file --var --sensitive-var --from-tfstate --from-outputs --cluster --kubeconfig --context --server --certificate-authority --tls-server-name --insecure-skip-tls-verify --token --client-certificate --client-key --username --password --name --namespace --inventory --local-inventory --create-namespace --adopt --take-over --replace --assume-complete --allow-delete --bypass-terraform --secrets --yes --plan --rollback-on-failure --history --no-wait --no-prune --no-hooks --rerender --strict --read --timeout --concurrency --output --markdown-file --verbose --help" words="" ;;
      plan | diff) flags="--filename --template --raw --recursive --kustomize --enable-helm --chart --chart-version --chart-repo --chart-username --chart-ca-file --verify --keyring --dependency-update --skip-crds --values --set --set-string --set-file --var-file --sensitive-var-file --var --sensitive-var --from-tfstate --from-outputs --cluster --kubeconfig --context --server --certificate-authority --tls-server-name --insecure-skip-tls-verify --token --client-certificate --client-key --username --password --name --namespace --inventory --local-inventory --create-namespace --adopt --take-over --replace --assume-complete --allow-delete --secrets --out --detailed-exitcode --no-prune --no-hooks --rerender --strict --read --timeout --concurrency --output --markdown-file --verbose --help" words="" ;;
      destroy) flags="--name --namespace --inventory --local-inventory --filename --template --raw --recursive --kustomize --enable-helm --chart --chart-version --chart-repo --chart-username --chart-ca-file --verify --keyring --dependency-update --skip-crds --values --set --set-string --set-file --from-tfstate --from-outputs --cluster --kubeconfig --context --server --certificate-authority --tls-server-name --insecure-skip-tls-verify --token --client-certificate --client-key --username --password --yes --allow-delete --bypass-terraform --no-hooks --timeout --concurrency --output --markdown-file --verbose --help" words="" ;;
      render) flags="--filename --template --raw --recursive --kustomize --enable-helm --chart --chart-version --chart-repo --chart-username --chart-ca-file --verify --keyring --dependency-update --skip-crds --values --set --set-string --set-file --var-file --sensitive-var-file --var --sensitive-var --name --namespace --from-tfstate --from-outputs --output --verbose --help" words="" ;;
      status) flags="--name --namespace --inventory --local-inventory --filename --template --raw --recursive --kustomize --enable-helm --chart --chart-version --chart-repo --chart-username --chart-ca-file --verify --keyring --dependency-update --skip-crds --values --set --set-string --set-file --from-tfstate --from-outputs --cluster --kubeconfig --context --server --certificate-authority --tls-server-name --insecure-skip-tls-verify --token --client-certificate --client-key --username --password --detailed-exitcode --strict --read --timeout --concurrency --output --markdown-file --verbose --help" words="" ;;
      history) flags="--name --namespace --inventory --local-inventory --filename --template --raw --recursive --kustomize --enable-helm --chart --chart-version --chart-repo --chart-username --chart-ca-file --verify --keyring --dependency-update --skip-crds --values --set --set-string --set-file --from-tfstate --from-outputs --cluster --kubeconfig --context --server --certificate-authority --tls-server-name --insecure-skip-tls-verify --token --client-certificate --client-key --username --password --timeout --concurrency --output --markdown-file --verbose --help" words="" ;;
      rollback) flags="--name --namespace --inventory --local-inventory --filename --template --raw --recursive --kustomize --enable-helm --chart --chart-version --chart-repo --chart-username --chart-ca-file --verify --keyring --dependency-update --skip-crds --values --set --set-string --set-file --from-tfstate --from-outputs --cluster --kubeconfig --context --server --certificate-authority --tls-server-name --insecure-skip-tls-verify --token --client-certificate --client-key --username --password --yes --secrets --adopt --take-over --replace --assume-complete --allow-delete --rollback-on-failure --history --no-wait --no-prune --no-hooks --timeout --concurrency --output --markdown-file --verbose --help" words="" ;;
      forget) flags="--name --namespace --inventory --local-inventory --filename --template --raw --recursive --kustomize --enable-helm --chart --chart-version --chart-repo --chart-username --chart-ca-file --verify --keyring --dependency-update --skip-crds --values --set --set-string --set-file --from-tfstate --from-outputs --cluster --kubeconfig --context --server --certificate-authority --tls-server-name --insecure-skip-tls-verify --token --client-certificate --client-key --username --password --timeout --concurrency --output --markdown-file --verbose --help" words="" ;;
      bridge) flags="--help" words="types crds check plan run adopt manifests" ;;
      bridge/types) flags="--provider --help" words="" ;;
      bridge/crds) flags="--provider --help" words="" ;;
      bridge/check) flags="--filename --template --raw --recursive --kustomize --enable-helm --chart --chart-version --chart-repo --chart-username --chart-ca-file --verify --keyring --dependency-update --skip-crds --values --set --set-string --set-file --var-file --sensitive-var-file --var --sensitive-var --provider --from-tfstate --from-outputs --verbose --help" words="" ;;
      bridge/plan) flags="--filename --template --raw --recursive --kustomize --enable-helm --chart --chart-version --chart-repo --chart-username --chart-ca-file --verify --keyring --dependency-update --skip-crds --values --set --set-string --set-file --var-file --sensitive-var-file --var --sensitive-var --provider --config --namespace --state-namespace --from-tfstate --from-outputs --cluster --kubeconfig --context --server --certificate-authority --tls-server-name --insecure-skip-tls-verify --token --client-certificate --client-key --username --password --detailed-exitcode --verbose --help" words="" ;;
      bridge/run) flags="--provider --config --namespace --state-namespace --from-tfstate --from-outputs --cluster --kubeconfig --context --server --certificate-authority --tls-server-name --insecure-skip-tls-verify --token --client-certificate --client-key --username --password --install-crds --listen --interval --parallelism --verbose --help" words="" ;;
      bridge/adopt) flags="--namespace --state-namespace --from-tfstate --cluster --kubeconfig --context --server --certificate-authority --tls-server-name --insecure-skip-tls-verify --token --client-certificate --client-key --username --password --help" words="" ;;
      bridge/manifests) flags="--provider --env-secret --config-secret --namespace --state-namespace --install-crds --requests --limits --image --init-image --account-annotation --pod-label --instance --interval --parallelism --help" words="" ;;
      cluster-api) flags="--help" words="crds run manifests" ;;
      cluster-api/crds) flags="--help" words="" ;;
      cluster-api/run) flags="--namespace --from-tfstate --from-outputs --cluster --kubeconfig --context --server --certificate-authority --tls-server-name --insecure-skip-tls-verify --token --client-certificate --client-key --username --password --install-crds --listen --verbose --help" words="" ;;
      cluster-api/manifests) flags="--namespace --install-crds --requests --limits --image --help" words="" ;;
      external) flags="--help" words="" ;;
      provider) flags="--write --standalone --global --help" words="install" ;;
      completion) flags="--help" words="bash zsh fish" ;;
      help) flags="" words="apply plan destroy render status history rollback forget bridge cluster-api external provider completion" ;;
    esac
  fi

  case $previous in
    -f | --filename | -t | --template | --raw | --chart | --chart-ca-file | --keyring | --values | --var-file | --sensitive-var-file | --from-outputs | --kubeconfig | --certificate-authority | --client-certificate | --client-key | --inventory | --plan | --markdown-file | --out | --provider | --config) return 0 ;;
    -k | --kustomize) compopt +o default -o dirnames 2>/dev/null; return 0 ;;
    --chart-version | --chart-repo | --chart-username | --set | --set-string | --set-file | --var | --sensitive-var | --cluster | --context | --server | --tls-server-name | --token | --username | --password | --name | -n | --namespace | --take-over | --replace | --assume-complete | --allow-delete | --history | --read | --timeout | --concurrency | --state-namespace | --listen | --interval | --parallelism | --env-secret | --config-secret | --requests | --limits | --image | --init-image | --account-annotation | --pod-label | --instance) flags="" words="" ;;
    --from-tfstate) [[ $current == -* ]] || return 0 ;;
    --secrets) flags="" words="overwrite keep" ;;
    -o | --output) flags="" words="text json markdown" ;;
  esac

  # Bash 3 has no compopt, and so offers files wherever nothing else fits.
  compopt +o default 2>/dev/null
  [[ $current == -* || -z $words ]] && words=$flags
  local word
  for word in $words; do
    [[ $word == "$current"* ]] && COMPREPLY+=("$word")
  done
  return 0
}

complete -o default -F _tfk8s tfk8s

version: 2
project_name: fission

before:
  hooks:
    - mkdir -p .cache/completions
    - sh -c 'for shell in bash zsh fish; do CGO_ENABLED=0 go run -trimpath ./cmd/fission completion $shell > .cache/completions/fission.$shell || exit; done'

builds:
  - &program
    id: linux
    main: ./cmd/fission
    goos: [linux]
    goarch: [amd64, arm64]
    env: [CGO_ENABLED=0]
    flags: [-trimpath]
    mod_timestamp: "{{ .CommitTimestamp }}"
    ldflags:
      - -s -w
      - -X fission.local/fission/internal/version.version={{ .Version }}
      - -X fission.local/fission/internal/version.commit={{ .FullCommit }}
      - -X fission.local/fission/internal/version.date={{ .CommitDate }}
    hooks:
      post: ["cp {{ .Path }} .cache/fission-linux-{{ .Arch }}"]
  - <<: *program
    id: darwin
    goos: [darwin]
    hooks: {}

archives:
  - id: linux
    ids: [linux]
    files: [README.md, docs/*, {src: .cache/completions/*, dst: completions}]
  # The nodes of a kind cluster run Linux, so a Mac needs that program too.
  - id: darwin
    ids: [darwin]
    files:
      - README.md
      - docs/*
      - {src: .cache/completions/*, dst: completions}
      - {src: ".cache/fission-linux-{{ .Arch }}", strip_parent: true}

nfpms:
  - ids: [linux]
    formats: [deb, rpm]
    description: Serverless functions on Kubernetes, or on a laptop
    maintainer: The Fission project
    contents:
      - {src: .cache/completions/fission.bash, dst: /usr/share/bash-completion/completions/fission}
      - {src: .cache/completions/fission.fish, dst: /usr/share/fish/vendor_completions.d/fission.fish}
      - {src: .cache/completions/fission.zsh, dst: /usr/share/zsh/vendor-completions/_fission, packager: deb}
      - {src: .cache/completions/fission.zsh, dst: /usr/share/zsh/site-functions/_fission, packager: rpm}

checksum:
  name_template: checksums.txt

changelog:
  disable: true

version: "2"

run:
  build-tags: [e2e]

linters:
  default: standard
  enable:
    - bodyclose
    - depguard
    - errorlint
    - gocritic
    - misspell
    - modernize
    - nilerr
    - nolintlint
    - revive
    - rowserrcheck
    - testifylint
    - unconvert
    - unparam
    - usetesting
  exclusions:
    presets: [std-error-handling]
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    testifylint:
      disable: [require-error, float-compare]
    # Imports point one way:
    # cli -> api, console, config -> runner -> driver -> transcript -> format -> store -> the leaves.
    depguard:
      rules:
        leaves:
          list-mode: lax
          files:
            - "**/internal/{sqlite,agenthome,authfiles,schedule,failpoint,fault,jsonio,textio}/**"
            - "**/migrations/**"
            - "**/store/agent/**"
            - "!$test"
          allow:
            - github.com/stemma-store/stemma/internal/failpoint
            - github.com/stemma-store/stemma/internal/fault
            - github.com/stemma-store/stemma/internal/jsonio
            - github.com/stemma-store/stemma/internal/textio
            - github.com/stemma-store/stemma/store/agent
          deny:
            - pkg: github.com/stemma-store/stemma
              desc: a leaf package knows nothing of sessions
        store:
          list-mode: lax
          files: ["${base-path}/store/*.go", "!$test"]
          allow:
            - github.com/stemma-store/stemma/internal/agenthome
            - github.com/stemma-store/stemma/internal/authfiles
            - github.com/stemma-store/stemma/internal/failpoint
            - github.com/stemma-store/stemma/internal/fault
            - github.com/stemma-store/stemma/internal/jsonio
            - github.com/stemma-store/stemma/internal/schedule
            - github.com/stemma-store/stemma/internal/sqlite
            - github.com/stemma-store/stemma/internal/textio
            - github.com/stemma-store/stemma/migrations
            - github.com/stemma-store/stemma/store/agent
          deny:
            - {pkg: github.com/stemma-store/stemma, desc: store imports only the leaves}
            - {pkg: net/http, desc: store knows nothing of HTTP}
            - {pkg: github.com/danielgtaylor/huma, desc: store knows nothing of HTTP}
            - {pkg: github.com/spf13/cobra, desc: store knows nothing of the CLI}
            - {pkg: github.com/pelletier/go-toml, desc: store reads no config file}
            - {pkg: github.com/coder/acp-go-sdk, desc: store runs no agent}
        below-transcript:
          files: ["**/internal/format/**", "!$test"]
          deny:
            - {pkg: github.com/stemma-store/stemma/store/transcript, desc: imports point down}
        below-driver:
          files: ["**/internal/format/**", "**/store/transcript/**", "!$test"]
          deny:
            - {pkg: github.com/stemma-store/stemma/internal/driver, desc: imports point down}
        below-runner:
          files: ["**/internal/{format,driver}/**", "**/store/transcript/**", "!$test"]
          deny:
            - {pkg: github.com/stemma-store/stemma/store/runner, desc: imports point down}
        below-interfaces:
          files: ["**/internal/{format,driver}/**", "**/store/{transcript,runner}/**", "!$test"]
          deny:
            - {pkg: github.com/stemma-store/stemma/internal/api, desc: imports point down}
            - {pkg: github.com/stemma-store/stemma/internal/console, desc: imports point down}
            - {pkg: github.com/stemma-store/stemma/internal/config, desc: imports point down}
        examples:
          list-mode: strict
          files: ["**/docs/examples/*/main.go"]
          allow: [$gostd, github.com/stemma-store/stemma/store]
        above-store:
          files: ["**/internal/{format,driver,api,console,metrics,config,cli}/**", "**/store/{transcript,runner}/**", "!$test"]
          deny:
            - {pkg: github.com/stemma-store/stemma/internal/cli, desc: imports point down}
            - {pkg: github.com/stemma-store/stemma/internal/sqlite, desc: SQL lives in store}
            - {pkg: database/sql, desc: SQL lives in store}

formatters:
  enable: [gofmt]

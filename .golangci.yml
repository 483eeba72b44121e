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
    # cli -> server -> the other faces, config -> runner -> driver -> transcript -> format -> store -> the leaves.
    # mcp is below the runner, which serves its tools to the agent of a turn.
    # A package of internal that is not named below is a leaf.
    depguard:
      rules:
        shipped:
          files: ["${base-path}/{cmd,store,migrations,internal}/**", "!**/internal/proof/**", "!$test"]
          deny:
            - {pkg: github.com/stemma-store/stemma/internal/proof, desc: internal/proof is not shipped}
        leaves:
          list-mode: lax
          files:
            - "${base-path}/{internal,migrations,store/agent}/**"
            - "!**/internal/{format,driver,api,console,mcp,acp,config,metrics,server,cli,proof}/**"
            - "!$test"
          allow: [github.com/stemma-store/stemma/store/agent]
          deny:
            - {pkg: github.com/stemma-store/stemma/store, desc: a leaf knows nothing of sessions}
        store-and-leaves:
          files:
            - "${base-path}/{internal,migrations,store/agent}/**"
            - "${base-path}/store/*.go"
            - "!**/internal/{format,driver,api,console,mcp,acp,config,metrics,server,cli,proof}/**"
            - "!$test"
          deny:
            - {pkg: github.com/stemma-store/stemma/internal/format, desc: imports point down}
            - {pkg: net/http, desc: store knows nothing of HTTP}
            - {pkg: github.com/danielgtaylor/huma, desc: store knows nothing of HTTP}
            - {pkg: github.com/spf13/cobra, desc: store knows nothing of the CLI}
            - {pkg: github.com/pelletier/go-toml, desc: store reads no config file}
            - {pkg: github.com/coder/acp-go-sdk, desc: store runs no agent}
            - {pkg: github.com/modelcontextprotocol/go-sdk, desc: store knows nothing of MCP}
        below-transcript:
          files:
            - "${base-path}/{internal,migrations,store}/**"
            - "!**/{store/transcript,internal/driver,store/runner}/**"
            - "!**/internal/{api,console,mcp,acp,config,metrics,server,cli,proof}/**"
            - "!$test"
          deny:
            - {pkg: github.com/stemma-store/stemma/store/transcript, desc: imports point down}
        below-driver:
          files:
            - "${base-path}/{internal,migrations,store}/**"
            - "!**/{internal/driver,store/runner}/**"
            - "!**/internal/{api,console,mcp,acp,config,metrics,server,cli,proof}/**"
            - "!$test"
          deny:
            - {pkg: github.com/stemma-store/stemma/internal/driver, desc: imports point down}
        below-mcp:
          files: ["${base-path}/{internal,migrations,store}/**", "!**/store/runner/**", "!**/internal/{mcp,server,cli,proof}/**", "!$test"]
          deny:
            - {pkg: github.com/stemma-store/stemma/internal/mcp, desc: imports point down}
        below-faces:
          files: ["${base-path}/{internal,migrations,store}/**", "!**/internal/{api,console,acp,config,metrics,server,cli,proof}/**", "!$test"]
          deny:
            - {pkg: github.com/stemma-store/stemma/store/runner, desc: imports point down}
            - {pkg: github.com/stemma-store/stemma/internal/api, desc: imports point down}
            - {pkg: github.com/stemma-store/stemma/internal/console, desc: imports point down}
            - {pkg: github.com/stemma-store/stemma/internal/acp, desc: imports point down}
            - {pkg: github.com/stemma-store/stemma/internal/config, desc: imports point down}
            - {pkg: github.com/stemma-store/stemma/internal/metrics, desc: imports point down}
        below-cli:
          files: ["${base-path}/{internal,migrations,store}/**", "!**/internal/{cli,proof}/**", "!$test"]
          deny:
            - {pkg: github.com/stemma-store/stemma/internal/server, desc: imports point down}
            - {pkg: github.com/stemma-store/stemma/internal/cli, desc: imports point down}
        above-store:
          files: ["**/internal/{format,driver,api,console,mcp,acp,config,metrics,server,cli}/**", "**/store/{transcript,runner}/**", "!$test"]
          deny:
            - {pkg: github.com/stemma-store/stemma/internal/sqlite, desc: SQL lives in store}
            - {pkg: database/sql, desc: SQL lives in store}
        examples:
          list-mode: strict
          files: ["**/docs/examples/*/main.go"]
          allow: [$gostd, github.com/google/uuid, github.com/stemma-store/stemma/store]

formatters:
  enable: [gofmt]

version: "2"

linters:
  default: standard
  enable: [depguard, errorlint, gocritic, misspell, revive, unconvert, unparam]
  settings:
    depguard:
      rules:
        core:
          files: ["**/core/**"]
          deny:
            - {pkg: github.com/panjf2000/gnet, desc: core knows no event loop}
            - {pkg: github.com/lni/, desc: core knows no Raft library}
            - {pkg: github.com/cockroachdb/pebble, desc: Pebble belongs to multiraft}
            - {pkg: github.com/millrace/millrace/netio, desc: netio fills core's interfaces}
            - {pkg: github.com/millrace/millrace/multiraft, desc: multiraft fills core's interfaces}
            - {pkg: github.com/millrace/millrace/bench, desc: the broker does not know its harness}
        netio:
          files: ["**/netio/**"]
          list-mode: lax
          allow:
            - github.com/millrace/millrace/core/buffer
            - github.com/millrace/millrace/core/disk
            - github.com/millrace/millrace/core/wire
            - github.com/millrace/millrace/netio
          deny:
            - {pkg: github.com/millrace/millrace, desc: netio knows no topics}
            - {pkg: github.com/lni/, desc: netio knows no Raft}
        multiraft:
          files: ["**/multiraft/**"]
          deny:
            - {pkg: github.com/panjf2000/gnet, desc: gnet belongs to netio}
            - {pkg: github.com/millrace/millrace/netio, desc: only the root package joins the layers}
            - {pkg: github.com/millrace/millrace/bench, desc: the broker does not know its harness}
        bench:
          files: ["**/bench/**"]
          list-mode: lax
          allow: [github.com/millrace/millrace/bench]
          deny:
            - {pkg: github.com/millrace/millrace, desc: bench reaches a broker only over the network}

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable: [gofmt]

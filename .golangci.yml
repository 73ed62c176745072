version: "2"

run:
  build-tags: [interop]

linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable:
    - bidichk
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errname
    - errorlint
    - gocheckcompilerdirectives
    - gocritic
    - godox
    - makezero
    - nilnesserr
    - nolintlint
    - reassign
    - revive
    - sloglint
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    gocritic:
      disabled-checks: [appendAssign] # Append-style code often names its result anew.
    staticcheck:
      checks: [all, -QF*] # Quick fixes are an editor's suggestions, not faults.
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      # Each layer lists the parts of Weft that it may import. Tests may reach
      # further, to put a layer together with its neighbours.
      rules:
        foundations:
          list-mode: lax
          files:
            - "**/internal/auth/**"
            - "**/internal/binenc/**"
            - "**/internal/chans/**"
            - "**/internal/message/**"
            - "**/internal/pake/**"
            - "**/internal/pcre/**"
            - "**/internal/policy/**"
            - "**/internal/selector/**"
            - "**/internal/transport/**"
            - "**/internal/wildcard/**"
            - "!$test"
          allow:
            - github.com/weftmq/weft/internal/binenc
            - github.com/weftmq/weft/internal/chans
            - github.com/weftmq/weft/internal/message
            - github.com/weftmq/weft/internal/pcre
            - github.com/weftmq/weft/internal/wildcard
          deny:
            - pkg: github.com/weftmq/weft
              desc: the foundations know nothing that is built on them
        store:
          list-mode: lax
          files: ["**/internal/store/**", "!$test"]
          allow:
            - github.com/weftmq/weft/internal/binenc
            - github.com/weftmq/weft/internal/chans
            - github.com/weftmq/weft/internal/store
          deny:
            - pkg: github.com/weftmq/weft
              desc: the store keeps bytes and knows nothing of their meaning
        cell:
          list-mode: lax
          files: ["**/internal/cell/**", "!$test"]
          allow:
            - github.com/weftmq/weft/internal/binenc
            - github.com/weftmq/weft/internal/cell
            - github.com/weftmq/weft/internal/chans
            - github.com/weftmq/weft/internal/pake
            - github.com/weftmq/weft/internal/store
            - github.com/weftmq/weft/internal/transport
          deny:
            - pkg: github.com/weftmq/weft
              desc: replication sits below the store, and knows no broker
        broker:
          list-mode: lax
          files: ["**/internal/broker/**", "!$test"]
          allow:
            - github.com/weftmq/weft/internal/auth
            - github.com/weftmq/weft/internal/binenc
            - github.com/weftmq/weft/internal/broker
            - github.com/weftmq/weft/internal/chans
            - github.com/weftmq/weft/internal/message
            - github.com/weftmq/weft/internal/policy
            - github.com/weftmq/weft/internal/selector
            - github.com/weftmq/weft/internal/store
          deny:
            - pkg: github.com/weftmq/weft
              desc: the broker imports no protocol and no network
        adapter:
          list-mode: lax
          files: ["**/internal/protocol/adapter/**", "!$test"]
          allow:
            - github.com/weftmq/weft/internal/auth
            - github.com/weftmq/weft/internal/broker
            - github.com/weftmq/weft/internal/transport
          deny:
            - pkg: github.com/weftmq/weft
              desc: what the adapters share knows none of them
        amqp091:
          list-mode: lax
          files: ["**/internal/protocol/amqp091/**", "!$test"]
          allow:
            - github.com/weftmq/weft/internal/auth
            - github.com/weftmq/weft/internal/binenc
            - github.com/weftmq/weft/internal/broker
            - github.com/weftmq/weft/internal/message
            - github.com/weftmq/weft/internal/protocol/adapter
            - github.com/weftmq/weft/internal/protocol/amqp091
            - github.com/weftmq/weft/internal/transport
          deny:
            - pkg: github.com/weftmq/weft
              desc: an adapter owns no file, no link and no other adapter
        destination:
          list-mode: lax
          files: ["**/internal/destination/**", "!$test"]
          allow:
            - github.com/weftmq/weft/internal/auth
            - github.com/weftmq/weft/internal/binenc
            - github.com/weftmq/weft/internal/broker
            - github.com/weftmq/weft/internal/message
            - github.com/weftmq/weft/internal/selector
            - github.com/weftmq/weft/internal/store
            - github.com/weftmq/weft/internal/wildcard
          deny:
            - pkg: github.com/weftmq/weft
              desc: destinations are shared by the protocols and import none
        openwire:
          list-mode: lax
          files: ["**/internal/protocol/openwire/**", "!$test"]
          allow:
            - github.com/weftmq/weft/internal/auth
            - github.com/weftmq/weft/internal/binenc
            - github.com/weftmq/weft/internal/broker
            - github.com/weftmq/weft/internal/chans
            - github.com/weftmq/weft/internal/destination
            - github.com/weftmq/weft/internal/message
            - github.com/weftmq/weft/internal/protocol/adapter
            - github.com/weftmq/weft/internal/protocol/openwire
            - github.com/weftmq/weft/internal/selector
            - github.com/weftmq/weft/internal/store
            - github.com/weftmq/weft/internal/transport
          deny:
            - pkg: github.com/weftmq/weft
              desc: an adapter owns no link and no other adapter
        stomp:
          list-mode: lax
          files: ["**/internal/protocol/stomp/**", "!$test"]
          allow:
            - github.com/weftmq/weft/internal/auth
            - github.com/weftmq/weft/internal/binenc
            - github.com/weftmq/weft/internal/broker
            - github.com/weftmq/weft/internal/chans
            - github.com/weftmq/weft/internal/destination
            - github.com/weftmq/weft/internal/message
            - github.com/weftmq/weft/internal/protocol/adapter
            - github.com/weftmq/weft/internal/protocol/stomp
            - github.com/weftmq/weft/internal/selector
            - github.com/weftmq/weft/internal/store
            - github.com/weftmq/weft/internal/transport
          deny:
            - pkg: github.com/weftmq/weft
              desc: an adapter owns no link and no other adapter
        mqtt:
          list-mode: lax
          files: ["**/internal/protocol/mqtt/**", "!$test"]
          allow:
            - github.com/weftmq/weft/internal/auth
            - github.com/weftmq/weft/internal/binenc
            - github.com/weftmq/weft/internal/broker
            - github.com/weftmq/weft/internal/destination
            - github.com/weftmq/weft/internal/message
            - github.com/weftmq/weft/internal/protocol/adapter
            - github.com/weftmq/weft/internal/protocol/mqtt
            - github.com/weftmq/weft/internal/store
            - github.com/weftmq/weft/internal/transport
          deny:
            - pkg: github.com/weftmq/weft
              desc: an adapter owns no link and no other adapter
        xmpp:
          list-mode: lax
          files: ["**/internal/protocol/xmpp/**", "!$test"]
          allow:
            - github.com/weftmq/weft/internal/auth
            - github.com/weftmq/weft/internal/binenc
            - github.com/weftmq/weft/internal/broker
            - github.com/weftmq/weft/internal/destination
            - github.com/weftmq/weft/internal/message
            - github.com/weftmq/weft/internal/protocol/adapter
            - github.com/weftmq/weft/internal/protocol/xmpp
            - github.com/weftmq/weft/internal/store
            - github.com/weftmq/weft/internal/transport
          deny:
            - pkg: github.com/weftmq/weft
              desc: an adapter owns no link and no other adapter
        amqp10:
          list-mode: lax
          files: ["**/internal/protocol/amqp10/**", "!$test"]
          allow:
            - github.com/weftmq/weft/internal/auth
            - github.com/weftmq/weft/internal/binenc
            - github.com/weftmq/weft/internal/broker
            - github.com/weftmq/weft/internal/destination
            - github.com/weftmq/weft/internal/message
            - github.com/weftmq/weft/internal/protocol/adapter
            - github.com/weftmq/weft/internal/protocol/amqp10
            - github.com/weftmq/weft/internal/selector
            - github.com/weftmq/weft/internal/transport
          deny:
            - pkg: github.com/weftmq/weft
              desc: an adapter owns no file, no link and no other adapter
        kafka:
          list-mode: lax
          files: ["**/internal/protocol/kafka/**", "!$test"]
          allow:
            - github.com/weftmq/weft/internal/auth
            - github.com/weftmq/weft/internal/binenc
            - github.com/weftmq/weft/internal/broker
            - github.com/weftmq/weft/internal/message
            - github.com/weftmq/weft/internal/protocol/adapter
            - github.com/weftmq/weft/internal/protocol/kafka
            - github.com/weftmq/weft/internal/store$
            - github.com/weftmq/weft/internal/transport
          deny:
            - pkg: github.com/weftmq/weft
              desc: an adapter owns no link and no other adapter
        rocketmq:
          list-mode: lax
          files: ["**/internal/protocol/rocketmq/**", "!$test"]
          allow:
            - github.com/weftmq/weft/internal/auth
            - github.com/weftmq/weft/internal/binenc
            - github.com/weftmq/weft/internal/broker
            - github.com/weftmq/weft/internal/chans
            - github.com/weftmq/weft/internal/message
            - github.com/weftmq/weft/internal/protocol/adapter
            - github.com/weftmq/weft/internal/protocol/rocketmq
            - github.com/weftmq/weft/internal/selector
            - github.com/weftmq/weft/internal/store$
            - github.com/weftmq/weft/internal/transport
          deny:
            - pkg: github.com/weftmq/weft
              desc: an adapter owns no link and no other adapter
        bridge:
          list-mode: lax
          files: ["**/internal/bridge/**", "!$test"]
          allow:
            - github.com/weftmq/weft/internal/auth
            - github.com/weftmq/weft/internal/binenc
            - github.com/weftmq/weft/internal/bridge
            - github.com/weftmq/weft/internal/broker
            - github.com/weftmq/weft/internal/chans
            - github.com/weftmq/weft/internal/destination
            - github.com/weftmq/weft/internal/message
            - github.com/weftmq/weft/internal/network
            - github.com/weftmq/weft/internal/protocol/openwire
            - github.com/weftmq/weft/internal/selector
            - github.com/weftmq/weft/internal/store
            - github.com/weftmq/weft/internal/transport
          deny:
            - pkg: github.com/weftmq/weft
              desc: the bridge joins OpenWire to the network, and knows no other protocol
        network:
          list-mode: lax
          files: ["**/internal/network/**", "!$test"]
          allow:
            - github.com/weftmq/weft/internal/auth
            - github.com/weftmq/weft/internal/binenc
            - github.com/weftmq/weft/internal/broker
            - github.com/weftmq/weft/internal/chans
            - github.com/weftmq/weft/internal/message
            - github.com/weftmq/weft/internal/network
            - github.com/weftmq/weft/internal/pake
            - github.com/weftmq/weft/internal/selector
            - github.com/weftmq/weft/internal/store
            - github.com/weftmq/weft/internal/transport
          deny:
            - pkg: github.com/weftmq/weft
              desc: the network sits beside the protocols and imports none
        pure:
          list-mode: lax
          files: ["**/internal/network/routing/*.go", "**/internal/protocol/*/wire/*.go", "!$test"]
          allow:
            - net/netip # Addresses as values.
          deny:
            - pkg: net
              desc: routing and codecs have no sockets
            - pkg: os
              desc: routing and codecs have no files
            - pkg: github.com/weftmq/weft/internal/store
              desc: routing and codecs have no files
            - pkg: github.com/weftmq/weft/internal/transport
              desc: routing and codecs have no sockets
        config:
          list-mode: lax
          files: ["**/internal/config/**", "!$test"]
          allow:
            - github.com/weftmq/weft/internal/auth
            - github.com/weftmq/weft/internal/broker/stream$ # To check a topic's settings.
            - github.com/weftmq/weft/internal/cell$ # For its limit of nodes.
            - github.com/weftmq/weft/internal/config
            - github.com/weftmq/weft/internal/destination
            - github.com/weftmq/weft/internal/message
            - github.com/weftmq/weft/internal/wildcard
          deny:
            - pkg: github.com/weftmq/weft
              desc: the configuration describes a broker and runs none of it
        catalog:
          list-mode: lax
          files: ["**/internal/catalog/**", "**/internal/definitions/**", "!$test"]
          allow:
            - github.com/weftmq/weft/internal/auth
            - github.com/weftmq/weft/internal/binenc
            - github.com/weftmq/weft/internal/broker
            - github.com/weftmq/weft/internal/catalog
            - github.com/weftmq/weft/internal/federation/params
            - github.com/weftmq/weft/internal/message
            - github.com/weftmq/weft/internal/policy
            - github.com/weftmq/weft/internal/store
          deny:
            - pkg: github.com/weftmq/weft
              desc: what operators define is kept apart from the protocols, links and routes that use it
        federation:
          list-mode: lax
          files: ["**/internal/federation/**", "!$test"]
          allow:
            - github.com/weftmq/weft/internal/auth
            - github.com/weftmq/weft/internal/binenc
            - github.com/weftmq/weft/internal/broker
            - github.com/weftmq/weft/internal/catalog
            - github.com/weftmq/weft/internal/chans
            - github.com/weftmq/weft/internal/federation
            - github.com/weftmq/weft/internal/message
            - github.com/weftmq/weft/internal/policy
            - github.com/weftmq/weft/internal/protocol/amqp091
            - github.com/weftmq/weft/internal/store
            - github.com/weftmq/weft/internal/transport
          deny:
            - pkg: github.com/weftmq/weft
              desc: federation speaks AMQP 0-9-1, and knows neither the network nor the routes that report on it
        insight:
          list-mode: lax
          files: ["**/internal/insight/**", "!$test"]
          allow:
            - github.com/weftmq/weft/internal/broker
            - github.com/weftmq/weft/internal/cell$
            - github.com/weftmq/weft/internal/federation$
            - github.com/weftmq/weft/internal/message
            - github.com/weftmq/weft/internal/network
            - github.com/weftmq/weft/internal/selector
          deny:
            - pkg: github.com/weftmq/weft
              desc: insight reports on brokers and links, and knows no protocol, user or route
        admin:
          list-mode: lax
          files: ["**/internal/admin/**", "!**/internal/admin/api/**", "!$test"]
          allow:
            - github.com/weftmq/weft/internal/admin
            - github.com/weftmq/weft/internal/auth
            - github.com/weftmq/weft/internal/broker
            - github.com/weftmq/weft/internal/cell$
            - github.com/weftmq/weft/internal/config$
            - github.com/weftmq/weft/internal/network
            - github.com/weftmq/weft/internal/store
          deny:
            - pkg: github.com/weftmq/weft
              desc: the HTTP port imports no protocol, and is handed what it reports on
        api:
          list-mode: lax
          files: ["**/internal/admin/api/**", "!$test"]
          allow:
            - github.com/weftmq/weft/internal/admin/gate
            - github.com/weftmq/weft/internal/auth
            - github.com/weftmq/weft/internal/broker
            - github.com/weftmq/weft/internal/catalog
            - github.com/weftmq/weft/internal/cell$
            - github.com/weftmq/weft/internal/definitions
            - github.com/weftmq/weft/internal/federation
            - github.com/weftmq/weft/internal/insight
            - github.com/weftmq/weft/internal/message
            - github.com/weftmq/weft/internal/policy
          deny:
            - pkg: github.com/weftmq/weft
              desc: the management API imports no protocol and no network
        ctl:
          list-mode: lax
          files: ["**/internal/ctl/**", "!$test"]
          allow:
            - github.com/weftmq/weft/internal/admin$
            - github.com/weftmq/weft/internal/auth
            - github.com/weftmq/weft/internal/cell$
            - github.com/weftmq/weft/internal/complete
            - github.com/weftmq/weft/internal/definitions
            - github.com/weftmq/weft/internal/federation/params
          deny:
            - pkg: github.com/weftmq/weft
              desc: ctl reaches a broker only over HTTP
        wiring:
          list-mode: lax
          files:
            - "**/cmd/**"
            - "**/internal/bench/**"
            - "**/internal/cli/**"
            - "**/internal/complete/**"
            - "**/internal/demo/**"
            - "**/weft.go"
            - "!**/internal/cli/{backup,data,restore}.go"
            - "!$test"
          deny:
            - pkg: github.com/weftmq/weft/internal/broker
              desc: only internal/node puts a broker together
            - pkg: github.com/weftmq/weft/internal/store
              desc: only internal/node puts a broker together
        stopped-data:
          list-mode: lax
          files: ["**/internal/cli/{backup,data,restore}.go"]
          deny:
            - pkg: github.com/weftmq/weft/internal/broker
              desc: these commands work on a store's files, and run no broker

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

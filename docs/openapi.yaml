openapi: 3.1.0
info:
  title: Saltern
  version: 0.1.0
  summary: The native HTTP API of a sensor database.
  description: >-
    queries.md explains the parameters in full. Each GET also answers HEAD. An unknown parameter is an error, except in
    a write. InfluxDB's /query, /ping, /api/v2/write and /api/v3/write_lp, HBase's REST API and the console's files are
    not described here.
  license: { name: MIT, identifier: MIT }
servers:
  - url: http://127.0.0.1:8086
# Credentials are needed once the daemon has a user.
security: [{}, { token: [] }, { password: [] }]

paths:
  /write:
    post:
      operationId: write
      summary: Stores line protocol
      description: Good lines are stored even if bad ones make the reply 400. The body may be gzip.
      parameters:
        - { name: db, in: query, schema: { type: string }, description: "The table; default readings." }
        - {
            name: precision,
            in: query,
            schema: { enum: [ns, us, ms, s] },
            description: By default a time's size tells.,
          }
      requestBody:
        required: true
        content:
          text/plain: { schema: { type: string }, example: "weather,site=roof temp=21.5" }
      responses:
        "204": { description: Every line is on disk. }
        default: { $ref: "#/components/responses/Failure" }
  /api/v1/latest:
    get:
      operationId: latest
      summary: Each field's newest value
      parameters:
        - $ref: "#/components/parameters/table"
        - $ref: "#/components/parameters/match"
        - $ref: "#/components/parameters/series"
        - $ref: "#/components/parameters/topic"
        - $ref: "#/components/parameters/fields"
        - $ref: "#/components/parameters/tz"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/to"
        - $ref: "#/components/parameters/order"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/where"
        - $ref: "#/components/parameters/silent"
        - $ref: "#/components/parameters/epoch"
        - $ref: "#/components/parameters/format"
      responses:
        "200": { $ref: "#/components/responses/Results" }
        default: { $ref: "#/components/responses/Failure" }
  /api/v1/range:
    get:
      operationId: range
      summary: Readings, or aggregates of them
      parameters:
        - $ref: "#/components/parameters/table"
        - $ref: "#/components/parameters/match"
        - $ref: "#/components/parameters/series"
        - $ref: "#/components/parameters/topic"
        - $ref: "#/components/parameters/fields"
        - $ref: "#/components/parameters/tz"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/to"
        - $ref: "#/components/parameters/order"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/where"
        - $ref: "#/components/parameters/every"
        - $ref: "#/components/parameters/agg"
        - $ref: "#/components/parameters/fill"
        - $ref: "#/components/parameters/by"
        - $ref: "#/components/parameters/epoch"
        - $ref: "#/components/parameters/format"
      responses:
        "200": { $ref: "#/components/responses/Results" }
        default: { $ref: "#/components/responses/Failure" }
  /api/v1/series:
    get:
      operationId: series
      summary: The series that have a reading in the range
      parameters:
        - $ref: "#/components/parameters/table"
        - $ref: "#/components/parameters/match"
        - $ref: "#/components/parameters/series"
        - $ref: "#/components/parameters/topic"
        - $ref: "#/components/parameters/fields"
        - $ref: "#/components/parameters/tz"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/to"
        - $ref: "#/components/parameters/where"
        - $ref: "#/components/parameters/silent"
        - $ref: "#/components/parameters/epoch"
        - $ref: "#/components/parameters/format"
      responses:
        "200": { $ref: "#/components/responses/Results" }
        default: { $ref: "#/components/responses/Failure" }
  /api/v1/gaps:
    get:
      operationId: gaps
      summary: Where series were silent
      parameters:
        - {
            name: expect,
            in: query,
            required: true,
            schema: { type: string },
            description: Longer silences are listed.,
          }
        - $ref: "#/components/parameters/table"
        - $ref: "#/components/parameters/match"
        - $ref: "#/components/parameters/series"
        - $ref: "#/components/parameters/topic"
        - $ref: "#/components/parameters/fields"
        - $ref: "#/components/parameters/tz"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/to"
        - $ref: "#/components/parameters/order"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/epoch"
        - $ref: "#/components/parameters/format"
      responses:
        "200": { $ref: "#/components/responses/Results" }
        default: { $ref: "#/components/responses/Failure" }
  /api/v1/tail:
    get:
      operationId: tail
      summary: Readings as they arrive
      parameters:
        - $ref: "#/components/parameters/table"
        - $ref: "#/components/parameters/match"
        - $ref: "#/components/parameters/series"
        - $ref: "#/components/parameters/topic"
        - $ref: "#/components/parameters/fields"
        - $ref: "#/components/parameters/tz"
        - $ref: "#/components/parameters/where"
        - $ref: "#/components/parameters/epoch"
        - { name: format, in: query, schema: { enum: [json, ndjson] }, description: Either gives the same events. }
      responses:
        "200":
          description: An event for each reading, or one named `missed` for a client that is too slow.
          content: { text/event-stream: {} }
        default: { $ref: "#/components/responses/Failure" }
  /api/v1/search:
    get:
      operationId: search
      summary: A page of the series that a search finds
      parameters:
        - $ref: "#/components/parameters/table"
        - $ref: "#/components/parameters/match"
        - $ref: "#/components/parameters/series"
        - $ref: "#/components/parameters/topic"
        - $ref: "#/components/parameters/fields"
        - $ref: "#/components/parameters/tz"
        - $ref: "#/components/parameters/to"
        - $ref: "#/components/parameters/where"
        - $ref: "#/components/parameters/silent"
        - $ref: "#/components/parameters/text"
        - $ref: "#/components/parameters/path"
        - $ref: "#/components/parameters/offset"
        - $ref: "#/components/parameters/items"
      responses:
        "200":
          description: The series at or below `path`.
          content: { application/json: { schema: { $ref: "#/components/schemas/Found" } } }
        default: { $ref: "#/components/responses/Failure" }
  /api/v1/tree:
    get:
      operationId: tree
      summary: A page of the branches of the tree of series
      parameters:
        - $ref: "#/components/parameters/table"
        - $ref: "#/components/parameters/match"
        - $ref: "#/components/parameters/series"
        - $ref: "#/components/parameters/topic"
        - $ref: "#/components/parameters/fields"
        - $ref: "#/components/parameters/tz"
        - $ref: "#/components/parameters/to"
        - $ref: "#/components/parameters/where"
        - $ref: "#/components/parameters/silent"
        - $ref: "#/components/parameters/text"
        - $ref: "#/components/parameters/path"
        - $ref: "#/components/parameters/offset"
        - $ref: "#/components/parameters/items"
      responses:
        "200":
          description: The branches just below `path`.
          content: { application/json: { schema: { $ref: "#/components/schemas/Branches" } } }
        default: { $ref: "#/components/responses/Failure" }
  /api/v1/delete:
    post:
      operationId: delete
      summary: Deletes readings
      description: It needs `match`, `series` or `topic`. The parameters may also be sent as a form.
      parameters:
        - $ref: "#/components/parameters/table"
        - $ref: "#/components/parameters/match"
        - $ref: "#/components/parameters/series"
        - $ref: "#/components/parameters/topic"
        - $ref: "#/components/parameters/fields"
        - $ref: "#/components/parameters/tz"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/to"
        - { name: dry_run, in: query, schema: { type: boolean }, description: Only count them. }
      responses:
        "200":
          description: The delete is on disk.
          content: { application/json: { schema: { $ref: "#/components/schemas/Deleted" } } }
        default: { $ref: "#/components/responses/Failure" }
  /api/v1/explain:
    post:
      operationId: explain
      summary: What an MQTT message would become
      requestBody:
        required: true
        content:
          application/x-www-form-urlencoded: { schema: { $ref: "#/components/schemas/Message" } }
      responses:
        "200":
          description: Nothing has been stored.
          content: { application/json: { schema: { $ref: "#/components/schemas/Explanation" } } }
        default: { $ref: "#/components/responses/Failure" }
  /api/v1/shell:
    post:
      operationId: shell
      summary: Runs one command of HBase's shell
      parameters:
        - { name: width, in: query, schema: { type: integer, minimum: 1 }, description: Of the terminal to lay it out for. }
        - { name: tz, in: query, schema: { type: string, default: UTC }, description: The time zone of timestamps. }
        - { name: echo, in: query, schema: { type: boolean }, description: Also shows what the command returns. }
      requestBody:
        required: true
        content: { text/plain: { schema: { type: string } } }
      responses:
        "200":
          description: The command's output. If it fails midway, the connection is broken.
          content: { text/plain: {} }
        "204": { description: The body holds no command. }
        default: { $ref: "#/components/responses/Failure" }
  /api/v1/rejects:
    get:
      operationId: rejects
      summary: Recent input that was rejected or ignored
      parameters:
        - { name: limit, in: query, schema: { type: integer, minimum: 1, default: 100 }, description: Of each kind. }
      responses:
        "200":
          description: The newest first.
          content: { application/json: { schema: { $ref: "#/components/schemas/Rejects" } } }
        default: { $ref: "#/components/responses/Failure" }
  /api/v1/rejects/replay:
    post:
      operationId: replay
      summary: Tries saved rejects again
      parameters:
        - { name: id, in: query, schema: { type: array, items: { type: integer } }, description: By default all. }
      responses:
        "200":
          description: Done.
          content: { application/json: { schema: { $ref: "#/components/schemas/Replayed" } } }
        default: { $ref: "#/components/responses/Failure" }
  /api/v1/status:
    get:
      operationId: status
      summary: The state of the daemon and of the caller's tables
      responses:
        "200":
          description: Counts are since the daemon started.
          content: { application/json: { schema: { $ref: "#/components/schemas/Status" } } }
        default: { $ref: "#/components/responses/Failure" }
  /api/v1/flush:
    post:
      operationId: flush
      summary: Moves the memstores into store files
      responses:
        "200":
          description: Done.
          content: { application/json: { schema: { $ref: "#/components/schemas/Maintained" } } }
        default: { $ref: "#/components/responses/Failure" }
  /api/v1/compact:
    post:
      operationId: compact
      summary: Flushes, and rewrites the store files
      responses:
        "200":
          description: Done.
          content: { application/json: { schema: { $ref: "#/components/schemas/Maintained" } } }
        default: { $ref: "#/components/responses/Failure" }
  /api/v1/checkpoint:
    post:
      operationId: checkpoint
      summary: Lends a checkpoint to a backup, for as long as the reply is open
      responses:
        "200":
          description: A line that names the checkpoint, and then one for each of its pieces.
          content: { application/x-ndjson: {} }
        default: { $ref: "#/components/responses/Failure" }
  /api/v1/checkpoint/piece:
    get:
      operationId: piece
      summary: One piece of a checkpoint
      parameters:
        - { name: checkpoint, in: query, required: true, schema: { type: string }, description: Its name. }
        - {
            name: piece,
            in: query,
            required: true,
            schema: { type: integer, minimum: 0 },
            description: Its place in the list.,
          }
      responses:
        "200":
          description: Its bytes.
          content: { application/octet-stream: {} }
        default: { $ref: "#/components/responses/Failure" }
  /api/v1/whoami:
    get:
      operationId: whoami
      summary: Who the caller is
      responses:
        "200":
          description: The caller.
          content: { application/json: { schema: { $ref: "#/components/schemas/Caller" } } }
        default: { $ref: "#/components/responses/Failure" }
  /api/v1/users:
    get:
      operationId: users
      summary: The users and their rights
      responses:
        "200":
          description: All of them.
          content: { application/json: { schema: { $ref: "#/components/schemas/Users" } } }
        default: { $ref: "#/components/responses/Failure" }
  /api/v1/users/change:
    post:
      operationId: changeUsers
      summary: Adds, replaces or revokes users
      requestBody:
        required: true
        content:
          application/json: { schema: { $ref: "#/components/schemas/Change" } }
      responses:
        "204": { description: The change is on disk and in force. }
        default: { $ref: "#/components/responses/Failure" }
  /metrics:
    get:
      operationId: metrics
      summary: Metrics for Prometheus
      responses:
        "200":
          description: Prometheus's text format.
          content: { text/plain: {} }
        default: { $ref: "#/components/responses/Failure" }
  /health:
    get:
      operationId: health
      summary: Whether the daemon is serving
      security: []
      responses:
        "200":
          description: It is.
          content: { application/json: { schema: { $ref: "#/components/schemas/Probe" } } }
        default: { $ref: "#/components/responses/Failure" }
  /ready:
    get:
      operationId: ready
      summary: Whether writes are accepted and every subscription is up
      security: []
      responses:
        "200":
          description: They are. Otherwise it is 503, with the reason.
          content: { application/json: { schema: { $ref: "#/components/schemas/Probe" } } }
        default: { $ref: "#/components/responses/Failure" }

components:
  securitySchemes:
    token: { type: http, scheme: bearer }
    password: { type: http, scheme: basic }

  parameters:
    table:
      name: table
      in: query
      description: "A readings table."
      schema: { type: string, default: readings }
    match:
      name: match
      in: query
      description: "A measurement and any of its tags, with * as a wildcard: `cpu,host=a*`."
      schema: { type: array, items: { type: string } }
    series:
      name: series
      in: query
      description: "One whole series, spelled as in its rowkey."
      schema: { type: array, items: { type: string } }
    topic:
      name: topic
      in: query
      description: "An MQTT filter on the topic tag."
      schema: { type: array, items: { type: string } }
    fields:
      name: fields
      in: query
      description: "Names between commas. By default all."
      schema: { type: string }
    tz:
      name: tz
      in: query
      description: "The zone of local times and of buckets."
      schema: { type: string, default: UTC }
    from:
      name: from
      in: query
      description: "The oldest time, included: RFC 3339, a local time, `now`, `-15m` or an epoch number."
      schema: { type: string }
    to:
      name: to
      in: query
      description: "The newest time, not included."
      schema: { type: string }
    order:
      name: order
      in: query
      description: "By time."
      schema: { enum: [desc, asc], default: desc }
    limit:
      name: limit
      in: query
      description: "The most rows of each series."
      schema: { type: integer, minimum: 1 }
    where:
      name: where
      in: query
      description: "A test such as `temp>8`. All must hold."
      schema: { type: array, items: { type: string } }
    silent:
      name: silent
      in: query
      description: "Only series whose newest value is older than this, such as `30m`."
      schema: { type: string }
    every:
      name: every
      in: query
      description: "The width of a bucket, such as `5m`, `1d` or `1mo`."
      schema: { type: string }
    agg:
      name: agg
      in: query
      description: "Functions between commas, such as `min,max,p95`."
      schema: { type: string }
    fill:
      name: fill
      in: query
      description: "For empty buckets: `none`, `null`, `previous`, `previous:2h`, `linear` or a number."
      schema: { type: string }
    by:
      name: by
      in: query
      description: "Tags between commas, whose values make the groups."
      schema: { type: string }
    epoch:
      name: epoch
      in: query
      description: "Times as numbers instead of RFC 3339."
      schema: { enum: [ns, us, ms, s] }
    format:
      name: format
      in: query
      description: "Of the reply."
      schema: { enum: [json, ndjson, csv, lp, parquet], default: json }
    text:
      name: text
      in: query
      description: "Words that must all be in the series' name, in any case."
      schema: { type: string }
    path:
      name: path
      in: query
      description: "A measurement, one of its tags, and then the levels of the tag's value."
      schema: { type: array, items: { type: string } }
    offset:
      name: offset
      in: query
      description: "How many items to pass over."
      schema: { type: integer, minimum: 0, default: 0 }
    items:
      name: limit
      in: query
      description: "The most items."
      schema: { type: integer, minimum: 1, maximum: 1000, default: 100 }

  responses:
    Results:
      description: It streams, and a failure after the first rows breaks the connection.
      content:
        application/json: { schema: { $ref: "#/components/schemas/Results" } }
        application/x-ndjson: {}
        text/csv: {}
        text/plain: {}
        application/vnd.apache.parquet: {}
    Failure:
      description: 400 is a mistake in the request, 401 and 403 a refusal, and 404 an unknown table. After 503, try again.
      content: { application/json: { schema: { $ref: "#/components/schemas/Failure" } } }

  schemas:
    Failure:
      type: object
      required: [error]
      properties:
        error: { type: string, description: "What is wrong, and what would be right." }
        at: { type: integer, description: "The byte of a shell command that is at fault." }
        code: { type: string, description: "This and the rest are for InfluxDB's clients, after bad lines." }
        message: { type: string }
        line: { type: integer }
        data: { type: array, items: { $ref: "#/components/schemas/BadLine" } }
    BadLine:
      type: object
      required: [line_number, original_line, error_message]
      properties:
        line_number: { type: integer }
        original_line: { type: string }
        error_message: { type: string }
    Results:
      type: object
      required: [series]
      properties:
        series: { type: array, items: { $ref: "#/components/schemas/Series" } }
    Series:
      description: A list of series alone has no columns and no rows.
      type: object
      required: [measurement, tags]
      properties:
        measurement: { type: string }
        tags: { type: object, additionalProperties: { type: string } }
        columns: { type: array, items: { type: string }, description: "The first is time." }
        rows: { type: array, items: { type: array, items: { type: [string, number, boolean, "null"] } } }
    Found:
      type: object
      required: [total, items]
      properties:
        total: { type: integer }
        items: { type: array, items: { $ref: "#/components/schemas/SeriesName" } }
    SeriesName:
      type: object
      required: [series, measurement, tags]
      properties:
        series: { type: string }
        measurement: { type: string }
        tags: { type: object, additionalProperties: { type: string } }
    Branches:
      type: object
      required: [total, items]
      properties:
        total: { type: integer }
        items: { type: array, items: { $ref: "#/components/schemas/Branch" } }
    Branch:
      type: object
      required: [name, series, has_branches]
      properties:
        name: { type: string }
        series: { type: integer, description: "How many are at it or below it." }
        has_branches: { type: boolean }
    Deleted:
      type: object
      required: [series, readings, values, dry_run]
      properties:
        series: { type: integer }
        readings: { type: integer }
        values: { type: integer }
        dry_run: { type: boolean }
    Message:
      type: object
      required: [topic]
      properties:
        topic: { type: string }
        payload: { type: string, description: "At most 64 KiB." }
        user: { type: string }
        client_id: { type: string }
        retained: { type: boolean, description: "As if a broker were replaying it." }
    Explanation:
      type: object
      required: [rule, outcomes]
      properties:
        rule: { type: string }
        outcomes: { type: array, items: { $ref: "#/components/schemas/Outcome" } }
    Outcome:
      type: object
      required: [kind]
      properties:
        kind: { enum: [reading, ignored, rejected, publishes] }
        table: { type: string }
        series: { type: string }
        time: { type: string, format: date-time }
        time_source: { type: string }
        fields: { type: array, items: { $ref: "#/components/schemas/Field" } }
        reason: { type: string }
        topic: { type: string }
    Field:
      type: object
      required: [name, value, kind]
      properties:
        name: { type: string }
        value: { type: string }
        kind: { enum: [float, integer, unsigned, boolean, text, bytes] }
    Rejects:
      type: object
      required: [rejects]
      properties:
        rejects: { type: array, items: { $ref: "#/components/schemas/Reject" } }
    Reject:
      description: One that was saved has an id and its input. The others are counted.
      type: object
      required: [kind, time, source, reason]
      properties:
        kind: { enum: [rejected, ignored] }
        time: { type: string, format: date-time }
        source: { type: string }
        reason: { type: string }
        id: { type: integer }
        input: { type: string, description: "Its first KiB." }
        replayable: { type: boolean }
        peer: { type: [string, "null"] }
        topic: { type: [string, "null"] }
        table: { type: string }
        line: { type: integer }
        count: { type: integer }
    Replayed:
      type: object
      required: [mended, still_rejected]
      properties:
        mended: { type: integer }
        still_rejected: { type: integer }
    Maintained:
      type: object
      required: [disk_bytes]
      properties:
        disk_bytes: { type: integer }
    Status:
      type: object
      required:
        [
          version,
          time,
          uptime_seconds,
          user,
          is_partial,
          readings_stored,
          series,
          disk_bytes,
          disk_free_bytes,
          disk_reserve_bytes,
          max_size_bytes,
          damage,
          problems,
          schema_error,
          rowkey_warnings,
          listeners,
          sources,
          mqtt,
          subscriptions,
          tables,
          block_cache,
          store,
        ]
      properties:
        version: { type: string }
        time: { type: string, format: date-time }
        uptime_seconds: { type: integer }
        user: { type: [string, "null"] }
        is_partial:
          { type: boolean, description: "The caller may read only some tables, and is told nothing of sources." }
        readings_stored: { type: integer }
        series: { type: integer }
        disk_bytes: { type: integer }
        disk_free_bytes: { type: integer }
        disk_reserve_bytes: { type: integer, description: "Writes are refused when no more is free." }
        max_size_bytes: { type: [integer, "null"] }
        damage: { type: array, items: { $ref: "#/components/schemas/Damage" } }
        problems: { type: array, items: { type: string }, description: "Why /ready fails." }
        schema_error: { type: [string, "null"] }
        rowkey_warnings: { type: array, items: { type: string }, description: How readings may share rows. }
        listeners: { type: object, additionalProperties: { type: string } }
        sources: { type: object, additionalProperties: { $ref: "#/components/schemas/Tally" } }
        mqtt: { oneOf: [{ $ref: "#/components/schemas/Broker" }, { type: "null" }] }
        subscriptions: { type: array, items: { $ref: "#/components/schemas/Subscription" } }
        tables: { type: object, additionalProperties: { $ref: "#/components/schemas/Table" } }
        block_cache: { $ref: "#/components/schemas/Cache" }
        store: { $ref: "#/components/schemas/Store" }
    Damage:
      type: object
      required: [file, table, harm, description]
      properties:
        file: { type: string }
        table: { type: [string, "null"] }
        harm: { enum: [none, unreadable, lost] }
        description: { type: string }
    Tally:
      description: received = stored + ignored + rejected
      type: object
      required: [received, stored, ignored, rejected, unusable_times]
      properties:
        received: { type: integer }
        stored: { type: integer }
        ignored: { type: integer }
        rejected: { type: integer }
        unusable_times: { type: integer }
    Broker:
      type: object
      required:
        [
          connections,
          connections_refused,
          persistent_sessions,
          subscriptions,
          relays_dropped,
          retained,
          retained_refused,
        ]
      properties:
        connections: { type: integer }
        connections_refused: { type: integer }
        persistent_sessions: { type: integer }
        subscriptions: { type: integer }
        relays_dropped: { type: integer }
        retained: { type: integer }
        retained_refused: { type: integer }
    Subscription:
      type: object
      required: [broker, client_id, topics, subscribed, problem, version, connects, seconds_since_message]
      properties:
        broker: { type: string }
        client_id: { type: string }
        topics: { type: array, items: { type: string } }
        subscribed: { type: boolean }
        problem: { type: [string, "null"] }
        version: { type: [string, "null"] }
        connects: { type: integer }
        seconds_since_message: { type: [integer, "null"] }
    Table:
      type: object
      required: [kind, series, salt_buckets, ttl_seconds, families, region_limit_bytes, bytes_per_value, regions]
      properties:
        kind: { enum: [readings, plain] }
        series: { type: integer }
        salt_buckets: { type: [integer, "null"] }
        ttl_seconds: { type: [integer, "null"] }
        families: { type: array, items: { $ref: "#/components/schemas/Family" } }
        region_limit_bytes: { type: integer }
        bytes_per_value: { type: [number, "null"], description: "An estimate from its largest files." }
        regions: { type: array, items: { $ref: "#/components/schemas/Region" } }
    Family:
      type: object
      required: [name, versions, ttl_seconds]
      properties:
        name: { type: string }
        versions: { type: [integer, "null"] }
        ttl_seconds: { type: [integer, "null"] }
    Region:
      type: object
      required: [start, end, memstore_bytes, files, file_bytes, writes]
      properties:
        start: { type: string }
        end: { type: [string, "null"] }
        memstore_bytes: { type: integer }
        files: { type: integer }
        file_bytes: { type: integer }
        writes: { type: integer }
    Cache:
      type: object
      required: [bytes, misses, bloom_checks, bloom_skips]
      properties:
        bytes: { type: integer }
        misses: { type: integer }
        bloom_checks: { type: integer }
        bloom_skips: { type: integer }
    Store:
      type: object
      required: [wal_segments, wal_bytes, memstore_limit_bytes, cache_limit_bytes, flushes, compactions, is_compacting]
      properties:
        wal_segments: { type: integer }
        wal_bytes: { type: integer }
        memstore_limit_bytes: { type: integer }
        cache_limit_bytes: { type: integer }
        flushes: { type: integer }
        compactions: { type: integer }
        is_compacting: { type: boolean }
    Caller:
      type: object
      required: [user, rights, has_users]
      properties:
        user: { type: [string, "null"] }
        rights: { $ref: "#/components/schemas/Rights" }
        has_users: { type: boolean }
    Rights:
      description: Patterns of tables, and filters of topics.
      type: object
      properties:
        read: { type: array, items: { type: string } }
        write: { type: array, items: { type: string } }
        admin: { type: array, items: { type: string } }
        publish: { type: array, items: { type: string } }
        subscribe: { type: array, items: { type: string } }
    Users:
      type: object
      required: [users]
      properties:
        users: { type: array, items: { $ref: "#/components/schemas/ListedUser" } }
    ListedUser:
      type: object
      required: [name, secret, rights]
      properties:
        name: { type: string }
        secret: { enum: [token, password, certificate] }
        rights: { $ref: "#/components/schemas/Rights" }
    Change:
      description: It has exactly one of these.
      type: object
      properties:
        add: { type: array, items: { $ref: "#/components/schemas/User" } }
        replace: { type: array, items: { $ref: "#/components/schemas/User" } }
        revoke: { type: array, items: { type: string } }
    User:
      type: object
      required: [name, rights]
      properties:
        name: { type: string }
        secret: { oneOf: [{ $ref: "#/components/schemas/Secret" }, { type: "null" }] }
        rights: { $ref: "#/components/schemas/Rights" }
    Secret:
      description: One of these, already hashed. Bytes are in Base64.
      type: object
      properties:
        token: { $ref: "#/components/schemas/TokenHash" }
        password: { $ref: "#/components/schemas/PasswordHash" }
    TokenHash:
      type: object
      required: [sha256]
      properties:
        sha256: { type: string }
    PasswordHash:
      type: object
      required: [rounds, salt, pbkdf2_sha256]
      properties:
        rounds: { type: integer }
        salt: { type: string }
        pbkdf2_sha256: { type: string }
    Probe:
      type: object
      required: [status]
      properties:
        status: { type: string }
        name: { type: string }
        message: { type: string }
        checks: { type: array, items: { type: string } }
        version: { type: string }

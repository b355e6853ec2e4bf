openapi: 3.0.3
info:
  title: partmap
  version: "1"
  description: |
    Which server owns each partition. Any node answers any request.

    A body is read by what it holds, whatever its Content-Type. Unknown fields
    and query parameters are refused. Answers may gain fields, and streams may
    gain events. Every GET also serves HEAD. The routes of a map that lie
    directly under /v1 address the map "default".
  license:
    name: Apache-2.0
servers:
  - url: /
paths:
  /v1/partitions/{partition}:
    parameters:
      - $ref: "#/components/parameters/partition"
    get:
      operationId: getPartition
      summary: Read one record
      parameters:
        - $ref: "#/components/parameters/If-None-Match"
        - $ref: "#/components/parameters/consistency"
        - $ref: "#/components/parameters/min_revision"
        - $ref: "#/components/parameters/timeout"
      responses:
        "200": {$ref: "#/components/responses/Record"}
        "304": {$ref: "#/components/responses/Empty"}
        default: {$ref: "#/components/responses/Problem"}
    put:
      operationId: putPartition
      summary: Create or change one record
      parameters:
        - $ref: "#/components/parameters/If-Match"
        - $ref: "#/components/parameters/If-None-Match"
        - $ref: "#/components/parameters/if_owner"
        - $ref: "#/components/parameters/if_epoch"
        - $ref: "#/components/parameters/reason"
        - $ref: "#/components/parameters/Idempotency-Key"
        - $ref: "#/components/parameters/timeout"
      requestBody: {$ref: "#/components/requestBodies/Update"}
      responses:
        "200": {$ref: "#/components/responses/Record"}
        "201": {$ref: "#/components/responses/Record"}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      operationId: deletePartition
      summary: Delete one record
      parameters:
        - $ref: "#/components/parameters/If-Match"
        - $ref: "#/components/parameters/If-None-Match"
        - $ref: "#/components/parameters/if_owner"
        - $ref: "#/components/parameters/if_epoch"
        - $ref: "#/components/parameters/reason"
        - $ref: "#/components/parameters/Idempotency-Key"
        - $ref: "#/components/parameters/timeout"
      responses:
        "204": {$ref: "#/components/responses/Empty"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/partitions:
    get:
      operationId: listPartitions
      summary: List records at one revision, in natural order
      parameters:
        - $ref: "#/components/parameters/owner"
        - $ref: "#/components/parameters/unassigned"
        - $ref: "#/components/parameters/prefix"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/after"
        - $ref: "#/components/parameters/consistency"
        - $ref: "#/components/parameters/min_revision"
        - $ref: "#/components/parameters/timeout"
      responses:
        "200": {$ref: "#/components/responses/List"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/lookup:
    post:
      operationId: lookup
      summary: Read many records at one revision
      parameters:
        - $ref: "#/components/parameters/consistency"
        - $ref: "#/components/parameters/min_revision"
        - $ref: "#/components/parameters/timeout"
      requestBody: {$ref: "#/components/requestBodies/Lookup"}
      responses:
        "200": {$ref: "#/components/responses/LookupResult"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/locate:
    get:
      operationId: locate
      summary: Read the record of a key's partition
      parameters:
        - $ref: "#/components/parameters/key"
        - $ref: "#/components/parameters/consistency"
        - $ref: "#/components/parameters/min_revision"
        - $ref: "#/components/parameters/timeout"
      responses:
        "200": {$ref: "#/components/responses/Record"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/changes:
    post:
      operationId: applyChanges
      summary: Make many changes under one revision
      parameters:
        - $ref: "#/components/parameters/reason"
        - $ref: "#/components/parameters/Idempotency-Key"
        - $ref: "#/components/parameters/timeout"
      requestBody: {$ref: "#/components/requestBodies/Batch"}
      responses:
        "200": {$ref: "#/components/responses/BatchResult"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/watch:
    get:
      operationId: watch
      summary: Follow the map
      parameters:
        - $ref: "#/components/parameters/Last-Event-ID"
        - $ref: "#/components/parameters/cursor"
        - $ref: "#/components/parameters/owner"
        - $ref: "#/components/parameters/partitions"
        - $ref: "#/components/parameters/timeout"
      responses:
        "200": {$ref: "#/components/responses/Events"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/history:
    get:
      operationId: history
      summary: Read past changes, newest first
      parameters:
        - $ref: "#/components/parameters/of_partition"
        - $ref: "#/components/parameters/owner"
        - $ref: "#/components/parameters/since"
        - $ref: "#/components/parameters/before"
        - $ref: "#/components/parameters/entries"
        - $ref: "#/components/parameters/consistency"
        - $ref: "#/components/parameters/min_revision"
        - $ref: "#/components/parameters/timeout"
      responses:
        "200": {$ref: "#/components/responses/History"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/maps:
    get:
      operationId: listMaps
      summary: List the maps
      parameters:
        - $ref: "#/components/parameters/consistency"
        - $ref: "#/components/parameters/min_revision"
        - $ref: "#/components/parameters/timeout"
      responses:
        "200": {$ref: "#/components/responses/MapList"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/maps/{map}:
    parameters:
      - $ref: "#/components/parameters/map"
    get:
      operationId: getMap
      summary: Describe a map
      parameters:
        - $ref: "#/components/parameters/consistency"
        - $ref: "#/components/parameters/min_revision"
        - $ref: "#/components/parameters/timeout"
      responses:
        "200": {$ref: "#/components/responses/Map"}
        default: {$ref: "#/components/responses/Problem"}
    put:
      operationId: putMap
      summary: Create a map, or change its settings
      parameters:
        - $ref: "#/components/parameters/Idempotency-Key"
        - $ref: "#/components/parameters/timeout"
      requestBody: {$ref: "#/components/requestBodies/MapSettings"}
      responses:
        "200": {$ref: "#/components/responses/Map"}
        "201": {$ref: "#/components/responses/Map"}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      operationId: deleteMap
      summary: Delete a map
      parameters:
        - $ref: "#/components/parameters/force"
        - $ref: "#/components/parameters/Idempotency-Key"
        - $ref: "#/components/parameters/timeout"
      responses:
        "204": {$ref: "#/components/responses/Empty"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/maps/{map}/partitions/{partition}:
    parameters:
      - $ref: "#/components/parameters/map"
      - $ref: "#/components/parameters/partition"
    get:
      operationId: getPartitionInMap
      summary: Read one record
      parameters:
        - $ref: "#/components/parameters/If-None-Match"
        - $ref: "#/components/parameters/consistency"
        - $ref: "#/components/parameters/min_revision"
        - $ref: "#/components/parameters/timeout"
      responses:
        "200": {$ref: "#/components/responses/Record"}
        "304": {$ref: "#/components/responses/Empty"}
        default: {$ref: "#/components/responses/Problem"}
    put:
      operationId: putPartitionInMap
      summary: Create or change one record
      parameters:
        - $ref: "#/components/parameters/If-Match"
        - $ref: "#/components/parameters/If-None-Match"
        - $ref: "#/components/parameters/if_owner"
        - $ref: "#/components/parameters/if_epoch"
        - $ref: "#/components/parameters/reason"
        - $ref: "#/components/parameters/Idempotency-Key"
        - $ref: "#/components/parameters/timeout"
      requestBody: {$ref: "#/components/requestBodies/Update"}
      responses:
        "200": {$ref: "#/components/responses/Record"}
        "201": {$ref: "#/components/responses/Record"}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      operationId: deletePartitionInMap
      summary: Delete one record
      parameters:
        - $ref: "#/components/parameters/If-Match"
        - $ref: "#/components/parameters/If-None-Match"
        - $ref: "#/components/parameters/if_owner"
        - $ref: "#/components/parameters/if_epoch"
        - $ref: "#/components/parameters/reason"
        - $ref: "#/components/parameters/Idempotency-Key"
        - $ref: "#/components/parameters/timeout"
      responses:
        "204": {$ref: "#/components/responses/Empty"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/maps/{map}/partitions:
    parameters:
      - $ref: "#/components/parameters/map"
    get:
      operationId: listPartitionsInMap
      summary: List records at one revision, in natural order
      parameters:
        - $ref: "#/components/parameters/owner"
        - $ref: "#/components/parameters/unassigned"
        - $ref: "#/components/parameters/prefix"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/after"
        - $ref: "#/components/parameters/consistency"
        - $ref: "#/components/parameters/min_revision"
        - $ref: "#/components/parameters/timeout"
      responses:
        "200": {$ref: "#/components/responses/List"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/maps/{map}/lookup:
    parameters:
      - $ref: "#/components/parameters/map"
    post:
      operationId: lookupInMap
      summary: Read many records at one revision
      parameters:
        - $ref: "#/components/parameters/consistency"
        - $ref: "#/components/parameters/min_revision"
        - $ref: "#/components/parameters/timeout"
      requestBody: {$ref: "#/components/requestBodies/Lookup"}
      responses:
        "200": {$ref: "#/components/responses/LookupResult"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/maps/{map}/locate:
    parameters:
      - $ref: "#/components/parameters/map"
    get:
      operationId: locateInMap
      summary: Read the record of a key's partition
      parameters:
        - $ref: "#/components/parameters/key"
        - $ref: "#/components/parameters/consistency"
        - $ref: "#/components/parameters/min_revision"
        - $ref: "#/components/parameters/timeout"
      responses:
        "200": {$ref: "#/components/responses/Record"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/maps/{map}/changes:
    parameters:
      - $ref: "#/components/parameters/map"
    post:
      operationId: applyChangesInMap
      summary: Make many changes under one revision
      parameters:
        - $ref: "#/components/parameters/reason"
        - $ref: "#/components/parameters/Idempotency-Key"
        - $ref: "#/components/parameters/timeout"
      requestBody: {$ref: "#/components/requestBodies/Batch"}
      responses:
        "200": {$ref: "#/components/responses/BatchResult"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/maps/{map}/watch:
    parameters:
      - $ref: "#/components/parameters/map"
    get:
      operationId: watchInMap
      summary: Follow the map
      parameters:
        - $ref: "#/components/parameters/Last-Event-ID"
        - $ref: "#/components/parameters/cursor"
        - $ref: "#/components/parameters/owner"
        - $ref: "#/components/parameters/partitions"
        - $ref: "#/components/parameters/timeout"
      responses:
        "200": {$ref: "#/components/responses/Events"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/maps/{map}/history:
    parameters:
      - $ref: "#/components/parameters/map"
    get:
      operationId: historyInMap
      summary: Read past changes, newest first
      parameters:
        - $ref: "#/components/parameters/of_partition"
        - $ref: "#/components/parameters/owner"
        - $ref: "#/components/parameters/since"
        - $ref: "#/components/parameters/before"
        - $ref: "#/components/parameters/entries"
        - $ref: "#/components/parameters/consistency"
        - $ref: "#/components/parameters/min_revision"
        - $ref: "#/components/parameters/timeout"
      responses:
        "200": {$ref: "#/components/responses/History"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/status:
    get:
      operationId: status
      summary: Describe this node, with or without a majority
      responses:
        "200": {$ref: "#/components/responses/Status"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/cluster:
    get:
      operationId: cluster
      summary: Describe the members, with or without a majority
      responses:
        "200": {$ref: "#/components/responses/Cluster"}
        default: {$ref: "#/components/responses/Problem"}
  /livez:
    get:
      operationId: livez
      summary: Succeed while the node runs
      responses:
        "200": {$ref: "#/components/responses/OK"}
        default: {$ref: "#/components/responses/Problem"}
  /readyz:
    get:
      operationId: readyz
      summary: Succeed while the node can serve a linearizable read
      parameters:
        - $ref: "#/components/parameters/timeout"
      responses:
        "200": {$ref: "#/components/responses/OK"}
        default: {$ref: "#/components/responses/Problem"}
  /openapi.yaml:
    get:
      operationId: openAPI
      summary: Read this document
      responses:
        "200": {$ref: "#/components/responses/OpenAPI"}
        default: {$ref: "#/components/responses/Problem"}

components:
  parameters:
    map:
      name: map
      in: path
      required: true
      description: The map's name.
      schema: {$ref: "#/components/schemas/Name"}
    partition:
      name: partition
      in: path
      required: true
      description: The partition's name.
      schema: {$ref: "#/components/schemas/Name"}
    timeout:
      name: timeout
      in: query
      description: How long to wait for a majority; at most 60s.
      schema: {type: string, default: 5s}
    consistency:
      name: consistency
      in: query
      description: A stale read uses the node's own copy, and needs no majority.
      schema: {type: string, enum: [linearizable, stale], default: linearizable}
    min_revision:
      name: min_revision
      in: query
      description: Wait until the node's copy has reached this revision.
      schema: {$ref: "#/components/schemas/Revision"}
    Idempotency-Key:
      name: Idempotency-Key
      in: header
      description: A repeat with the same key returns the first result, and changes nothing.
      schema: {type: string, minLength: 1, maxLength: 256}
    If-Match:
      name: If-Match
      in: header
      description: The record's ETag, or * for any record.
      schema: {type: string}
    If-None-Match:
      name: If-None-Match
      in: header
      description: On a read, ETags that give a 304. On a write, * for a partition that must not exist.
      schema: {type: string}
    if_owner:
      name: if_owner
      in: query
      description: The present owner, or (nobody).
      schema: {type: string}
    if_epoch:
      name: if_epoch
      in: query
      description: The present epoch.
      schema: {$ref: "#/components/schemas/Revision"}
    reason:
      name: reason
      in: query
      description: Why, for the history.
      schema: {$ref: "#/components/schemas/Reason"}
    owner:
      name: owner
      in: query
      description: Keep what concerns this server.
      schema: {$ref: "#/components/schemas/Name"}
    unassigned:
      name: unassigned
      in: query
      description: Keep the partitions that nobody owns.
      schema: {type: boolean}
    prefix:
      name: prefix
      in: query
      description: Keep the names that start with this.
      schema: {type: string}
    limit:
      name: limit
      in: query
      description: The most records in a page.
      schema: {type: integer, minimum: 1}
    after:
      name: after
      in: query
      description: The "next" of the page before.
      schema: {type: string}
    key:
      name: key
      in: query
      required: true
      description: The key to hash.
      schema: {type: string, maxLength: 4096}
    force:
      name: force
      in: query
      description: Delete the map even if it has partitions.
      schema: {type: boolean}
    Last-Event-ID:
      name: Last-Event-ID
      in: header
      description: The id of the event to resume after. It beats since.
      schema: {type: string}
    cursor:
      name: since
      in: query
      description: The id of the event, or the revision, to resume after.
      schema: {type: string}
    partitions:
      name: partition
      in: query
      description: Keep these partitions.
      schema: {type: array, items: {$ref: "#/components/schemas/Name"}}
    of_partition:
      name: partition
      in: query
      description: Keep this partition's changes.
      schema: {$ref: "#/components/schemas/Name"}
    since:
      name: since
      in: query
      description: Keep changes after this revision; 410 if some of them were trimmed.
      schema: {$ref: "#/components/schemas/Revision"}
    before:
      name: before
      in: query
      description: Keep changes before this revision, such as the "next" of the page before.
      schema: {type: integer, format: int64, minimum: 1}
    entries:
      name: limit
      in: query
      description: About how many entries. A page holds whole revisions.
      schema: {type: integer, minimum: 1, maximum: 10000, default: 100}

  requestBodies:
    Update:
      description: The fields to set, or the owner's name as text.
      required: true
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Update"}
        text/plain:
          schema: {type: string, example: s4}
    Batch:
      description: The changes, or one move a line as text.
      required: true
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Batch"}
        text/plain:
          schema: {type: string, example: p7 -> s4}
    Lookup:
      required: true
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Lookup"}
    MapSettings:
      content:
        application/json:
          schema: {$ref: "#/components/schemas/MapSettings"}

  headers:
    Partmap-Revision:
      description: The cluster's revision that the answer reflects.
      required: true
      schema: {$ref: "#/components/schemas/Revision"}

  responses:
    Record:
      description: The record, or for a request that accepts text/plain, its owner's name and a newline.
      headers:
        Partmap-Revision: {$ref: "#/components/headers/Partmap-Revision"}
        ETag:
          description: The record's revision, in quotes.
          required: true
          schema: {type: string}
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Record"}
        text/plain:
          schema: {type: string, example: s4}
    Empty:
      description: No body.
      headers:
        Partmap-Revision: {$ref: "#/components/headers/Partmap-Revision"}
    List:
      description: The records.
      headers:
        Partmap-Revision: {$ref: "#/components/headers/Partmap-Revision"}
      content:
        application/json:
          schema: {$ref: "#/components/schemas/List"}
    LookupResult:
      description: One record or null for each name or key, in order.
      headers:
        Partmap-Revision: {$ref: "#/components/headers/Partmap-Revision"}
      content:
        application/json:
          schema: {$ref: "#/components/schemas/LookupResult"}
    BatchResult:
      description: The outcome.
      headers:
        Partmap-Revision: {$ref: "#/components/headers/Partmap-Revision"}
      content:
        application/json:
          schema: {$ref: "#/components/schemas/BatchResult"}
    History:
      description: A page of history.
      headers:
        Partmap-Revision: {$ref: "#/components/headers/Partmap-Revision"}
      content:
        application/json:
          schema: {$ref: "#/components/schemas/History"}
    Map:
      description: The map.
      headers:
        Partmap-Revision: {$ref: "#/components/headers/Partmap-Revision"}
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Map"}
    MapList:
      description: The maps, in natural order.
      headers:
        Partmap-Revision: {$ref: "#/components/headers/Partmap-Revision"}
      content:
        application/json:
          schema: {$ref: "#/components/schemas/MapList"}
    Status:
      description: This node.
      headers:
        Partmap-Revision: {$ref: "#/components/headers/Partmap-Revision"}
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Status"}
    Cluster:
      description: The members, as this node sees them.
      headers:
        Partmap-Revision: {$ref: "#/components/headers/Partmap-Revision"}
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Cluster"}
    Events:
      description: >-
        Server-Sent Events named snapshot, change, progress and end, whose data
        is a SnapshotEvent, a ChangeEvent, a ProgressEvent and a Problem.
      headers:
        Partmap-Revision: {$ref: "#/components/headers/Partmap-Revision"}
      content:
        text/event-stream:
          schema: {type: string}
    OK:
      description: All is well.
      content:
        text/plain:
          schema: {type: string, example: ok}
    OpenAPI:
      description: This document.
      content:
        application/yaml:
          schema: {type: object}
    Problem:
      description: >-
        The request failed. A write was not applied, unless the code is
        outcome_unknown or internal.
      headers:
        Partmap-Revision:
          description: The revision that a refusal reflects, if the state decided it.
          schema: {$ref: "#/components/schemas/Revision"}
        Retry-After:
          description: Seconds to wait, with a 429 or a 503.
          schema: {type: integer}
      content:
        application/problem+json:
          schema: {$ref: "#/components/schemas/Problem"}

  schemas:
    Name:
      type: string
      pattern: "^[A-Za-z0-9_][A-Za-z0-9._:@-]{0,127}$"
    Owner:
      description: A server's name, or null for nobody.
      type: string
      nullable: true
      pattern: "^[A-Za-z0-9_][A-Za-z0-9._:@-]{0,127}$"
    Revision: {type: integer, format: int64, minimum: 0, maximum: 9007199254740991}
    Reason: {type: string, maxLength: 1024}
    Servers: {type: array, maxItems: 16, uniqueItems: true, items: {$ref: "#/components/schemas/Name"}}
    Meta: {type: object, additionalProperties: {type: string}}
    Hash: {type: string, enum: [xxhash, kafka-murmur2, kafka-crc32, redis-crc16]}
    Record:
      type: object
      required: [partition, owner, epoch, revision]
      properties:
        partition: {$ref: "#/components/schemas/Name"}
        owner: {$ref: "#/components/schemas/Owner"}
        epoch: {$ref: "#/components/schemas/Revision"}
        revision: {$ref: "#/components/schemas/Revision"}
        standbys: {$ref: "#/components/schemas/Servers"}
        in_sync: {$ref: "#/components/schemas/Servers"}
        meta: {$ref: "#/components/schemas/Meta"}
    RecordOrNull:
      nullable: true
      allOf: [{$ref: "#/components/schemas/Record"}]
    Update:
      type: object
      additionalProperties: false
      minProperties: 1
      properties:
        owner: {$ref: "#/components/schemas/Owner"}
        standbys: {$ref: "#/components/schemas/Servers"}
        in_sync: {$ref: "#/components/schemas/Servers"}
        meta: {$ref: "#/components/schemas/Meta"}
    Change:
      type: object
      additionalProperties: false
      required: [partition]
      properties:
        partition: {$ref: "#/components/schemas/Name"}
        owner: {$ref: "#/components/schemas/Owner"}
        standbys: {$ref: "#/components/schemas/Servers"}
        in_sync: {$ref: "#/components/schemas/Servers"}
        meta: {$ref: "#/components/schemas/Meta"}
        delete: {type: boolean}
        if_owner: {$ref: "#/components/schemas/Owner"}
        if_epoch: {$ref: "#/components/schemas/Revision"}
        if_revision: {$ref: "#/components/schemas/Revision"}
    Batch:
      type: object
      additionalProperties: false
      required: [changes]
      properties:
        changes: {type: array, maxItems: 100000, items: {$ref: "#/components/schemas/Change"}}
        reason: {$ref: "#/components/schemas/Reason"}
        if_unchanged_since: {$ref: "#/components/schemas/Revision"}
        atomic: {type: boolean, default: true}
    BatchResult:
      type: object
      required: [revision, changed]
      properties:
        revision: {$ref: "#/components/schemas/Revision"}
        changed: {type: integer}
        results:
          description: One for each change of a batch that is not atomic.
          type: array
          items:
            type: object
            required: [status]
            properties:
              status: {type: integer}
              record: {$ref: "#/components/schemas/Record"}
              error: {$ref: "#/components/schemas/Problem"}
    List:
      type: object
      required: [revision, partitions]
      properties:
        revision: {$ref: "#/components/schemas/Revision"}
        partitions: {type: array, items: {$ref: "#/components/schemas/Record"}}
        next: {$ref: "#/components/schemas/Name"}
    Lookup:
      type: object
      additionalProperties: false
      minProperties: 1
      maxProperties: 1
      properties:
        partitions: {type: array, maxItems: 100000, items: {$ref: "#/components/schemas/Name"}}
        keys: {type: array, maxItems: 100000, items: {type: string, maxLength: 4096}}
    LookupResult:
      type: object
      required: [revision, results]
      properties:
        revision: {$ref: "#/components/schemas/Revision"}
        results: {type: array, items: {$ref: "#/components/schemas/RecordOrNull"}}
    MapSettings:
      type: object
      additionalProperties: false
      properties:
        partitions: {type: integer, minimum: 1, maximum: 1000000}
        hash: {$ref: "#/components/schemas/Hash"}
    Map:
      type: object
      required: [map, hash, count, revision]
      properties:
        map: {$ref: "#/components/schemas/Name"}
        partitions: {type: integer, description: The size of a fixed set of partitions.}
        hash: {$ref: "#/components/schemas/Hash"}
        count: {type: integer}
        revision: {$ref: "#/components/schemas/Revision"}
    MapList:
      type: object
      required: [revision, maps]
      properties:
        revision: {$ref: "#/components/schemas/Revision"}
        maps: {type: array, items: {$ref: "#/components/schemas/Map"}}
    History:
      type: object
      required: [entries]
      properties:
        entries:
          type: array
          items:
            type: object
            required: [revision, time, actor, reason, partition, previous_owner, record]
            properties:
              revision: {$ref: "#/components/schemas/Revision"}
              time: {type: string, format: date-time}
              actor: {type: string}
              reason: {$ref: "#/components/schemas/Reason"}
              partition: {$ref: "#/components/schemas/Name"}
              previous_owner: {$ref: "#/components/schemas/Owner"}
              record: {$ref: "#/components/schemas/RecordOrNull"}
        next: {$ref: "#/components/schemas/Revision"}
    SnapshotEvent:
      type: object
      required: [revision, page, last, partitions]
      properties:
        revision: {$ref: "#/components/schemas/Revision"}
        page: {type: integer, minimum: 1}
        last: {type: boolean}
        map: {$ref: "#/components/schemas/Map"}
        partitions: {type: array, items: {$ref: "#/components/schemas/Record"}}
    ChangeEvent:
      type: object
      required: [revision, time, actor, reason, changes]
      properties:
        revision: {$ref: "#/components/schemas/Revision"}
        time: {type: string, format: date-time}
        actor: {type: string}
        reason: {$ref: "#/components/schemas/Reason"}
        map: {$ref: "#/components/schemas/Map"}
        changes:
          type: array
          items:
            type: object
            required: [partition, previous_owner, record]
            properties:
              partition: {$ref: "#/components/schemas/Name"}
              previous_owner: {$ref: "#/components/schemas/Owner"}
              record: {$ref: "#/components/schemas/RecordOrNull"}
    ProgressEvent:
      type: object
      required: [revision]
      properties:
        revision: {$ref: "#/components/schemas/Revision"}
    Status:
      type: object
      required: [name, role, leader, term, commit, applied, revision, cluster_id, version]
      properties:
        name: {$ref: "#/components/schemas/Name"}
        role: {type: string, enum: [leader, follower, candidate, learner]}
        leader: {type: string, description: Empty while the node knows of none.}
        term: {type: integer}
        commit: {type: integer}
        applied: {type: integer}
        revision: {$ref: "#/components/schemas/Revision"}
        cluster_id: {type: string}
        version: {type: string}
    Cluster:
      type: object
      required: [leader, term, majority, tolerates, members, warnings]
      properties:
        leader: {type: string}
        term: {type: integer}
        majority: {type: integer}
        tolerates: {type: integer, description: How many more voters can fail now.}
        members:
          type: array
          items:
            type: object
            required: [name, peer_address, client_address, zone, voter, reachable, applied]
            properties:
              name: {$ref: "#/components/schemas/Name"}
              peer_address: {type: string}
              client_address: {type: string}
              zone: {type: string}
              voter: {type: boolean}
              reachable: {type: boolean}
              applied: {type: integer}
        warnings:
          type: array
          items:
            type: object
            required: [code, message]
            properties:
              code: {type: string, example: no_spare}
              message: {type: string}
    Problem:
      type: object
      required: [title, status, code, detail]
      properties:
        title: {type: string}
        status: {type: integer}
        code: {type: string, example: condition_failed}
        detail: {type: string}
        line: {type: integer, minimum: 1}
        index: {type: integer, minimum: 0}
        current: {$ref: "#/components/schemas/RecordOrNull"}
        conflict_count: {type: integer}
        conflicts:
          type: array
          maxItems: 100
          items:
            type: object
            required: [index, partition, current]
            properties:
              index: {type: integer}
              partition: {$ref: "#/components/schemas/Name"}
              current: {$ref: "#/components/schemas/RecordOrNull"}
        oldest_revision: {$ref: "#/components/schemas/Revision"}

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

    A cluster with tokens wants one whose role is at least the operation's
    x-role, in the order read, write, admin. The role backup stands apart: admin
    includes it, and it includes no other.
  license:
    name: Apache-2.0
servers:
  - url: /
security:
  - token: []
  - {}
paths:
  /v1/partitions/{partition}:
    parameters:
      - $ref: "#/components/parameters/partition"
    get:
      operationId: getPartition
      summary: Read one record
      x-role: read
      parameters:
        - $ref: "#/components/parameters/If-Match"
        - $ref: "#/components/parameters/If-None-Match"
        - $ref: "#/components/parameters/at"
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
      x-role: write
      parameters:
        - $ref: "#/components/parameters/If-Match"
        - $ref: "#/components/parameters/If-None-Match"
        - $ref: "#/components/parameters/if_owner"
        - $ref: "#/components/parameters/if_epoch"
        - $ref: "#/components/parameters/reason"
        - $ref: "#/components/parameters/force_owner"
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
      x-role: write
      parameters:
        - $ref: "#/components/parameters/If-Match"
        - $ref: "#/components/parameters/If-None-Match"
        - $ref: "#/components/parameters/if_owner"
        - $ref: "#/components/parameters/if_epoch"
        - $ref: "#/components/parameters/reason"
        - $ref: "#/components/parameters/force_owner"
        - $ref: "#/components/parameters/Idempotency-Key"
        - $ref: "#/components/parameters/timeout"
      responses:
        "204": {$ref: "#/components/responses/Empty"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/partitions:
    get:
      operationId: listPartitions
      summary: List records at one revision, in natural order
      x-role: read
      parameters:
        - $ref: "#/components/parameters/owner"
        - $ref: "#/components/parameters/unassigned"
        - $ref: "#/components/parameters/partitionHealth"
        - $ref: "#/components/parameters/prefix"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/to"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/after"
        - $ref: "#/components/parameters/at"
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
      x-role: read
      parameters:
        - $ref: "#/components/parameters/at"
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
      x-role: read
      parameters:
        - $ref: "#/components/parameters/key"
        - $ref: "#/components/parameters/If-Match"
        - $ref: "#/components/parameters/at"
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
      x-role: write
      parameters:
        - $ref: "#/components/parameters/reason"
        - $ref: "#/components/parameters/force_owner"
        - $ref: "#/components/parameters/dry_run"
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
      x-role: read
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
      x-role: read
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
  /v1/revisions:
    get:
      operationId: listRevisions
      summary: List revisions, newest first
      x-role: read
      parameters:
        - $ref: "#/components/parameters/since"
        - $ref: "#/components/parameters/before"
        - $ref: "#/components/parameters/actor"
        - $ref: "#/components/parameters/revisions"
        - $ref: "#/components/parameters/consistency"
        - $ref: "#/components/parameters/min_revision"
        - $ref: "#/components/parameters/timeout"
      responses:
        "200": {$ref: "#/components/responses/Revisions"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/diff:
    get:
      operationId: diff
      summary: Read the net change between two revisions or times
      x-role: read
      parameters:
        - $ref: "#/components/parameters/diff_from"
        - $ref: "#/components/parameters/diff_to"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/after"
        - $ref: "#/components/parameters/consistency"
        - $ref: "#/components/parameters/min_revision"
        - $ref: "#/components/parameters/timeout"
      responses:
        "200": {$ref: "#/components/responses/Diff"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/undo:
    post:
      operationId: undo
      summary: Take changes back, as one new revision
      x-role: write
      parameters:
        - $ref: "#/components/parameters/reason"
        - $ref: "#/components/parameters/force"
        - $ref: "#/components/parameters/dry_run"
        - $ref: "#/components/parameters/Idempotency-Key"
        - $ref: "#/components/parameters/timeout"
      requestBody: {$ref: "#/components/requestBodies/UndoRequest"}
      responses:
        "200": {$ref: "#/components/responses/Undone"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/routers:
    get:
      operationId: listRouters
      summary: List the routers that report, and those that are behind
      x-role: read
      parameters:
        - $ref: "#/components/parameters/seen_revision"
        - $ref: "#/components/parameters/router_wait"
        - $ref: "#/components/parameters/timeout"
      responses:
        "200": {$ref: "#/components/responses/RouterList"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/routers/{router}:
    parameters:
      - $ref: "#/components/parameters/router"
    put:
      operationId: reportRouter
      summary: Say which revision a router routes by
      x-role: read
      parameters:
        - $ref: "#/components/parameters/timeout"
      requestBody: {$ref: "#/components/requestBodies/RouterReport"}
      responses:
        "204": {$ref: "#/components/responses/Empty"}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      operationId: signOffRouter
      summary: Take a router off the list
      x-role: read
      parameters:
        - $ref: "#/components/parameters/timeout"
      responses:
        "204": {$ref: "#/components/responses/Empty"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/servers:
    get:
      operationId: listServers
      summary: List the registered servers and the other owners
      x-role: read
      parameters:
        - $ref: "#/components/parameters/serverHealth"
        - $ref: "#/components/parameters/consistency"
        - $ref: "#/components/parameters/min_revision"
        - $ref: "#/components/parameters/timeout"
      responses:
        "200": {$ref: "#/components/responses/ServerList"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/servers/{server}:
    parameters:
      - $ref: "#/components/parameters/server"
    get:
      operationId: getServer
      summary: Describe a server
      x-role: read
      parameters:
        - $ref: "#/components/parameters/consistency"
        - $ref: "#/components/parameters/min_revision"
        - $ref: "#/components/parameters/timeout"
      responses:
        "200": {$ref: "#/components/responses/Server"}
        default: {$ref: "#/components/responses/Problem"}
    put:
      operationId: putServer
      summary: Register a server, or change its settings
      x-role: write
      parameters:
        - $ref: "#/components/parameters/ifRegistered"
        - $ref: "#/components/parameters/reason"
        - $ref: "#/components/parameters/Idempotency-Key"
        - $ref: "#/components/parameters/timeout"
      requestBody: {$ref: "#/components/requestBodies/ServerSettings"}
      responses:
        "200": {$ref: "#/components/responses/Server"}
        "201": {$ref: "#/components/responses/Server"}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      operationId: deleteServer
      summary: Remove a server that owns nothing
      x-role: write
      parameters:
        - $ref: "#/components/parameters/reason"
        - $ref: "#/components/parameters/Idempotency-Key"
        - $ref: "#/components/parameters/timeout"
      responses:
        "204": {$ref: "#/components/responses/Empty"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/servers/{server}/lease:
    parameters:
      - $ref: "#/components/parameters/server"
    post:
      operationId: grantLease
      summary: Take a server's lease, which raises the epoch of all that it owns
      x-role: write
      parameters:
        - $ref: "#/components/parameters/Idempotency-Key"
        - $ref: "#/components/parameters/timeout"
      requestBody: {$ref: "#/components/requestBodies/LeaseRequest"}
      responses:
        "201": {$ref: "#/components/responses/Lease"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/partitions/{partition}/handoff:
    parameters:
      - $ref: "#/components/parameters/partition"
    post:
      operationId: startHandoff
      summary: Start a planned move
      x-role: write
      parameters:
        - $ref: "#/components/parameters/If-Match"
        - $ref: "#/components/parameters/If-None-Match"
        - $ref: "#/components/parameters/if_owner"
        - $ref: "#/components/parameters/if_epoch"
        - $ref: "#/components/parameters/reason"
        - $ref: "#/components/parameters/Idempotency-Key"
        - $ref: "#/components/parameters/timeout"
      requestBody: {$ref: "#/components/requestBodies/HandoffRequest"}
      responses:
        "200": {$ref: "#/components/responses/Record"}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      operationId: cancelHandoff
      summary: Cancel a planned move
      x-role: write
      parameters:
        - $ref: "#/components/parameters/If-Match"
        - $ref: "#/components/parameters/If-None-Match"
        - $ref: "#/components/parameters/if_owner"
        - $ref: "#/components/parameters/if_epoch"
        - $ref: "#/components/parameters/reason"
        - $ref: "#/components/parameters/Idempotency-Key"
        - $ref: "#/components/parameters/timeout"
      requestBody: {$ref: "#/components/requestBodies/HandoffCancel"}
      responses:
        "200": {$ref: "#/components/responses/Record"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/partitions/{partition}/handoff/ready:
    parameters:
      - $ref: "#/components/parameters/partition"
    post:
      operationId: handoffReady
      summary: Say that the target can take over
      x-role: write
      parameters:
        - $ref: "#/components/parameters/Idempotency-Key"
        - $ref: "#/components/parameters/timeout"
      requestBody: {$ref: "#/components/requestBodies/HandoffStep"}
      responses:
        "200": {$ref: "#/components/responses/Record"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/partitions/{partition}/handoff/released:
    parameters:
      - $ref: "#/components/parameters/partition"
    post:
      operationId: handoffReleased
      summary: Say that the owner has stopped, which completes the move
      x-role: write
      parameters:
        - $ref: "#/components/parameters/Idempotency-Key"
        - $ref: "#/components/parameters/timeout"
      requestBody: {$ref: "#/components/requestBodies/HandoffStep"}
      responses:
        "200": {$ref: "#/components/responses/Record"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/plan:
    post:
      operationId: plan
      summary: Work out the fewest moves that balance the map, and make none
      x-role: read
      parameters:
        - $ref: "#/components/parameters/consistency"
        - $ref: "#/components/parameters/min_revision"
        - $ref: "#/components/parameters/timeout"
      requestBody: {$ref: "#/components/requestBodies/PlanRequest"}
      responses:
        "200": {$ref: "#/components/responses/Plan"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/servers/{server}/drain:
    parameters:
      - $ref: "#/components/parameters/server"
    post:
      operationId: drain
      summary: Mark a server as draining, and make the changes that take something from it
      x-role: write
      parameters:
        - $ref: "#/components/parameters/reason"
        - $ref: "#/components/parameters/Idempotency-Key"
        - $ref: "#/components/parameters/timeout"
      requestBody: {$ref: "#/components/requestBodies/RebalanceRequest"}
      responses:
        "200": {$ref: "#/components/responses/Plan"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/servers/{server}/leave:
    parameters:
      - $ref: "#/components/parameters/server"
    post:
      operationId: leave
      summary: Have a server count as draining until its present lease ends
      x-role: write
      parameters:
        - $ref: "#/components/parameters/Idempotency-Key"
        - $ref: "#/components/parameters/timeout"
      requestBody: {$ref: "#/components/requestBodies/LeaveRequest"}
      responses:
        "200": {$ref: "#/components/responses/Departure"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/servers/{server}/load:
    parameters:
      - $ref: "#/components/parameters/server"
    put:
      operationId: reportLoad
      summary: Report the load of a server's partitions
      x-role: write
      parameters:
        - $ref: "#/components/parameters/timeout"
      requestBody: {$ref: "#/components/requestBodies/LoadReport"}
      responses:
        "204": {$ref: "#/components/responses/Empty"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/load:
    get:
      operationId: getLoad
      summary: Show the load of the servers, and of the hottest partitions
      x-role: read
      parameters:
        - $ref: "#/components/parameters/loadLimit"
        - $ref: "#/components/parameters/consistency"
        - $ref: "#/components/parameters/min_revision"
        - $ref: "#/components/parameters/timeout"
      responses:
        "200": {$ref: "#/components/responses/Load"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/health:
    get:
      operationId: getHealth
      summary: Say what is amiss in the map
      x-role: read
      parameters:
        - $ref: "#/components/parameters/consistency"
        - $ref: "#/components/parameters/min_revision"
        - $ref: "#/components/parameters/timeout"
      responses:
        "200": {$ref: "#/components/responses/Health"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/handoffs:
    get:
      operationId: listHandoffs
      summary: List the running handoffs, oldest first
      x-role: read
      parameters:
        - $ref: "#/components/parameters/handoffLimit"
        - $ref: "#/components/parameters/handoffAfter"
        - $ref: "#/components/parameters/consistency"
        - $ref: "#/components/parameters/min_revision"
        - $ref: "#/components/parameters/timeout"
      responses:
        "200": {$ref: "#/components/responses/HandoffList"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/autopilot:
    get:
      operationId: getAutopilot
      summary: Say what the autopilot is doing, and why it waits
      x-role: read
      parameters:
        - $ref: "#/components/parameters/consistency"
        - $ref: "#/components/parameters/min_revision"
        - $ref: "#/components/parameters/timeout"
      responses:
        "200": {$ref: "#/components/responses/Autopilot"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/partitions/{partition}/split:
    parameters:
      - $ref: "#/components/parameters/partition"
    post:
      operationId: split
      summary: Replace a range by two
      x-role: write
      parameters:
        - $ref: "#/components/parameters/If-Match"
        - $ref: "#/components/parameters/If-None-Match"
        - $ref: "#/components/parameters/if_owner"
        - $ref: "#/components/parameters/if_epoch"
        - $ref: "#/components/parameters/reason"
        - $ref: "#/components/parameters/force_reshape"
        - $ref: "#/components/parameters/dry_run"
        - $ref: "#/components/parameters/Idempotency-Key"
        - $ref: "#/components/parameters/timeout"
      requestBody: {$ref: "#/components/requestBodies/SplitRequest"}
      responses:
        "200": {$ref: "#/components/responses/Reshaped"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/partitions/{partition}/merge:
    parameters:
      - $ref: "#/components/parameters/partition"
    post:
      operationId: merge
      summary: Replace two neighbouring ranges by one
      x-role: write
      parameters:
        - $ref: "#/components/parameters/If-Match"
        - $ref: "#/components/parameters/If-None-Match"
        - $ref: "#/components/parameters/if_owner"
        - $ref: "#/components/parameters/if_epoch"
        - $ref: "#/components/parameters/reason"
        - $ref: "#/components/parameters/force_reshape"
        - $ref: "#/components/parameters/dry_run"
        - $ref: "#/components/parameters/Idempotency-Key"
        - $ref: "#/components/parameters/timeout"
      requestBody: {$ref: "#/components/requestBodies/MergeRequest"}
      responses:
        "200": {$ref: "#/components/responses/Reshaped"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/grow:
    post:
      operationId: grow
      summary: Multiply a fixed set of partitions
      x-role: admin
      parameters:
        - $ref: "#/components/parameters/reason"
        - $ref: "#/components/parameters/force_reshape"
        - $ref: "#/components/parameters/dry_run"
        - $ref: "#/components/parameters/Idempotency-Key"
        - $ref: "#/components/parameters/timeout"
      requestBody: {$ref: "#/components/requestBodies/GrowRequest"}
      responses:
        "200": {$ref: "#/components/responses/Map"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/rebalance:
    post:
      operationId: rebalance
      summary: Make a plan and apply it
      x-role: write
      parameters:
        - $ref: "#/components/parameters/reason"
        - $ref: "#/components/parameters/Idempotency-Key"
        - $ref: "#/components/parameters/timeout"
      requestBody: {$ref: "#/components/requestBodies/RebalanceRequest"}
      responses:
        "200": {$ref: "#/components/responses/Plan"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/maps:
    get:
      operationId: listMaps
      summary: List the maps
      x-role: read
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
      x-role: read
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
      x-role: admin
      parameters:
        - $ref: "#/components/parameters/reason"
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
      x-role: admin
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
      x-role: read
      parameters:
        - $ref: "#/components/parameters/If-Match"
        - $ref: "#/components/parameters/If-None-Match"
        - $ref: "#/components/parameters/at"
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
      x-role: write
      parameters:
        - $ref: "#/components/parameters/If-Match"
        - $ref: "#/components/parameters/If-None-Match"
        - $ref: "#/components/parameters/if_owner"
        - $ref: "#/components/parameters/if_epoch"
        - $ref: "#/components/parameters/reason"
        - $ref: "#/components/parameters/force_owner"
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
      x-role: write
      parameters:
        - $ref: "#/components/parameters/If-Match"
        - $ref: "#/components/parameters/If-None-Match"
        - $ref: "#/components/parameters/if_owner"
        - $ref: "#/components/parameters/if_epoch"
        - $ref: "#/components/parameters/reason"
        - $ref: "#/components/parameters/force_owner"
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
      x-role: read
      parameters:
        - $ref: "#/components/parameters/owner"
        - $ref: "#/components/parameters/unassigned"
        - $ref: "#/components/parameters/partitionHealth"
        - $ref: "#/components/parameters/prefix"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/to"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/after"
        - $ref: "#/components/parameters/at"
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
      x-role: read
      parameters:
        - $ref: "#/components/parameters/at"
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
      x-role: read
      parameters:
        - $ref: "#/components/parameters/key"
        - $ref: "#/components/parameters/If-Match"
        - $ref: "#/components/parameters/at"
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
      x-role: write
      parameters:
        - $ref: "#/components/parameters/reason"
        - $ref: "#/components/parameters/force_owner"
        - $ref: "#/components/parameters/dry_run"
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
      x-role: read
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
      x-role: read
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
  /v1/maps/{map}/revisions:
    parameters:
      - $ref: "#/components/parameters/map"
    get:
      operationId: listRevisionsInMap
      summary: List revisions, newest first
      x-role: read
      parameters:
        - $ref: "#/components/parameters/since"
        - $ref: "#/components/parameters/before"
        - $ref: "#/components/parameters/actor"
        - $ref: "#/components/parameters/revisions"
        - $ref: "#/components/parameters/consistency"
        - $ref: "#/components/parameters/min_revision"
        - $ref: "#/components/parameters/timeout"
      responses:
        "200": {$ref: "#/components/responses/Revisions"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/maps/{map}/diff:
    parameters:
      - $ref: "#/components/parameters/map"
    get:
      operationId: diffInMap
      summary: Read the net change between two revisions or times
      x-role: read
      parameters:
        - $ref: "#/components/parameters/diff_from"
        - $ref: "#/components/parameters/diff_to"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/after"
        - $ref: "#/components/parameters/consistency"
        - $ref: "#/components/parameters/min_revision"
        - $ref: "#/components/parameters/timeout"
      responses:
        "200": {$ref: "#/components/responses/Diff"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/maps/{map}/undo:
    parameters:
      - $ref: "#/components/parameters/map"
    post:
      operationId: undoInMap
      summary: Take changes back, as one new revision
      x-role: write
      parameters:
        - $ref: "#/components/parameters/reason"
        - $ref: "#/components/parameters/force"
        - $ref: "#/components/parameters/dry_run"
        - $ref: "#/components/parameters/Idempotency-Key"
        - $ref: "#/components/parameters/timeout"
      requestBody: {$ref: "#/components/requestBodies/UndoRequest"}
      responses:
        "200": {$ref: "#/components/responses/Undone"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/maps/{map}/routers:
    parameters:
      - $ref: "#/components/parameters/map"
    get:
      operationId: listRoutersInMap
      summary: List the routers that report, and those that are behind
      x-role: read
      parameters:
        - $ref: "#/components/parameters/seen_revision"
        - $ref: "#/components/parameters/router_wait"
        - $ref: "#/components/parameters/timeout"
      responses:
        "200": {$ref: "#/components/responses/RouterList"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/maps/{map}/routers/{router}:
    parameters:
      - $ref: "#/components/parameters/map"
      - $ref: "#/components/parameters/router"
    put:
      operationId: reportRouterInMap
      summary: Say which revision a router routes by
      x-role: read
      parameters:
        - $ref: "#/components/parameters/timeout"
      requestBody: {$ref: "#/components/requestBodies/RouterReport"}
      responses:
        "204": {$ref: "#/components/responses/Empty"}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      operationId: signOffRouterInMap
      summary: Take a router off the list
      x-role: read
      parameters:
        - $ref: "#/components/parameters/timeout"
      responses:
        "204": {$ref: "#/components/responses/Empty"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/maps/{map}/servers:
    parameters:
      - $ref: "#/components/parameters/map"
    get:
      operationId: listServersInMap
      summary: List the registered servers and the other owners
      x-role: read
      parameters:
        - $ref: "#/components/parameters/serverHealth"
        - $ref: "#/components/parameters/consistency"
        - $ref: "#/components/parameters/min_revision"
        - $ref: "#/components/parameters/timeout"
      responses:
        "200": {$ref: "#/components/responses/ServerList"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/maps/{map}/servers/{server}:
    parameters:
      - $ref: "#/components/parameters/map"
      - $ref: "#/components/parameters/server"
    get:
      operationId: getServerInMap
      summary: Describe a server
      x-role: read
      parameters:
        - $ref: "#/components/parameters/consistency"
        - $ref: "#/components/parameters/min_revision"
        - $ref: "#/components/parameters/timeout"
      responses:
        "200": {$ref: "#/components/responses/Server"}
        default: {$ref: "#/components/responses/Problem"}
    put:
      operationId: putServerInMap
      summary: Register a server, or change its settings
      x-role: write
      parameters:
        - $ref: "#/components/parameters/ifRegistered"
        - $ref: "#/components/parameters/reason"
        - $ref: "#/components/parameters/Idempotency-Key"
        - $ref: "#/components/parameters/timeout"
      requestBody: {$ref: "#/components/requestBodies/ServerSettings"}
      responses:
        "200": {$ref: "#/components/responses/Server"}
        "201": {$ref: "#/components/responses/Server"}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      operationId: deleteServerInMap
      summary: Remove a server that owns nothing
      x-role: write
      parameters:
        - $ref: "#/components/parameters/reason"
        - $ref: "#/components/parameters/Idempotency-Key"
        - $ref: "#/components/parameters/timeout"
      responses:
        "204": {$ref: "#/components/responses/Empty"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/maps/{map}/servers/{server}/lease:
    parameters:
      - $ref: "#/components/parameters/map"
      - $ref: "#/components/parameters/server"
    post:
      operationId: grantLeaseInMap
      summary: Take a server's lease, which raises the epoch of all that it owns
      x-role: write
      parameters:
        - $ref: "#/components/parameters/Idempotency-Key"
        - $ref: "#/components/parameters/timeout"
      requestBody: {$ref: "#/components/requestBodies/LeaseRequest"}
      responses:
        "201": {$ref: "#/components/responses/Lease"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/maps/{map}/partitions/{partition}/handoff:
    parameters:
      - $ref: "#/components/parameters/map"
      - $ref: "#/components/parameters/partition"
    post:
      operationId: startHandoffInMap
      summary: Start a planned move
      x-role: write
      parameters:
        - $ref: "#/components/parameters/If-Match"
        - $ref: "#/components/parameters/If-None-Match"
        - $ref: "#/components/parameters/if_owner"
        - $ref: "#/components/parameters/if_epoch"
        - $ref: "#/components/parameters/reason"
        - $ref: "#/components/parameters/Idempotency-Key"
        - $ref: "#/components/parameters/timeout"
      requestBody: {$ref: "#/components/requestBodies/HandoffRequest"}
      responses:
        "200": {$ref: "#/components/responses/Record"}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      operationId: cancelHandoffInMap
      summary: Cancel a planned move
      x-role: write
      parameters:
        - $ref: "#/components/parameters/If-Match"
        - $ref: "#/components/parameters/If-None-Match"
        - $ref: "#/components/parameters/if_owner"
        - $ref: "#/components/parameters/if_epoch"
        - $ref: "#/components/parameters/reason"
        - $ref: "#/components/parameters/Idempotency-Key"
        - $ref: "#/components/parameters/timeout"
      requestBody: {$ref: "#/components/requestBodies/HandoffCancel"}
      responses:
        "200": {$ref: "#/components/responses/Record"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/maps/{map}/partitions/{partition}/handoff/ready:
    parameters:
      - $ref: "#/components/parameters/map"
      - $ref: "#/components/parameters/partition"
    post:
      operationId: handoffReadyInMap
      summary: Say that the target can take over
      x-role: write
      parameters:
        - $ref: "#/components/parameters/Idempotency-Key"
        - $ref: "#/components/parameters/timeout"
      requestBody: {$ref: "#/components/requestBodies/HandoffStep"}
      responses:
        "200": {$ref: "#/components/responses/Record"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/maps/{map}/partitions/{partition}/handoff/released:
    parameters:
      - $ref: "#/components/parameters/map"
      - $ref: "#/components/parameters/partition"
    post:
      operationId: handoffReleasedInMap
      summary: Say that the owner has stopped, which completes the move
      x-role: write
      parameters:
        - $ref: "#/components/parameters/Idempotency-Key"
        - $ref: "#/components/parameters/timeout"
      requestBody: {$ref: "#/components/requestBodies/HandoffStep"}
      responses:
        "200": {$ref: "#/components/responses/Record"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/maps/{map}/plan:
    parameters:
      - $ref: "#/components/parameters/map"
    post:
      operationId: planInMap
      summary: Work out the fewest moves that balance the map, and make none
      x-role: read
      parameters:
        - $ref: "#/components/parameters/consistency"
        - $ref: "#/components/parameters/min_revision"
        - $ref: "#/components/parameters/timeout"
      requestBody: {$ref: "#/components/requestBodies/PlanRequest"}
      responses:
        "200": {$ref: "#/components/responses/Plan"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/maps/{map}/servers/{server}/drain:
    parameters:
      - $ref: "#/components/parameters/map"
      - $ref: "#/components/parameters/server"
    post:
      operationId: drainInMap
      summary: Mark a server as draining, and make the changes that take something from it
      x-role: write
      parameters:
        - $ref: "#/components/parameters/reason"
        - $ref: "#/components/parameters/Idempotency-Key"
        - $ref: "#/components/parameters/timeout"
      requestBody: {$ref: "#/components/requestBodies/RebalanceRequest"}
      responses:
        "200": {$ref: "#/components/responses/Plan"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/maps/{map}/servers/{server}/leave:
    parameters:
      - $ref: "#/components/parameters/map"
      - $ref: "#/components/parameters/server"
    post:
      operationId: leaveInMap
      summary: Have a server count as draining until its present lease ends
      x-role: write
      parameters:
        - $ref: "#/components/parameters/Idempotency-Key"
        - $ref: "#/components/parameters/timeout"
      requestBody: {$ref: "#/components/requestBodies/LeaveRequest"}
      responses:
        "200": {$ref: "#/components/responses/Departure"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/maps/{map}/servers/{server}/load:
    parameters:
      - $ref: "#/components/parameters/map"
      - $ref: "#/components/parameters/server"
    put:
      operationId: reportLoadInMap
      summary: Report the load of a server's partitions
      x-role: write
      parameters:
        - $ref: "#/components/parameters/timeout"
      requestBody: {$ref: "#/components/requestBodies/LoadReport"}
      responses:
        "204": {$ref: "#/components/responses/Empty"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/maps/{map}/load:
    parameters:
      - $ref: "#/components/parameters/map"
    get:
      operationId: getLoadInMap
      summary: Show the load of the servers, and of the hottest partitions
      x-role: read
      parameters:
        - $ref: "#/components/parameters/loadLimit"
        - $ref: "#/components/parameters/consistency"
        - $ref: "#/components/parameters/min_revision"
        - $ref: "#/components/parameters/timeout"
      responses:
        "200": {$ref: "#/components/responses/Load"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/maps/{map}/health:
    parameters:
      - $ref: "#/components/parameters/map"
    get:
      operationId: getHealthInMap
      summary: Say what is amiss in the map
      x-role: read
      parameters:
        - $ref: "#/components/parameters/consistency"
        - $ref: "#/components/parameters/min_revision"
        - $ref: "#/components/parameters/timeout"
      responses:
        "200": {$ref: "#/components/responses/Health"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/maps/{map}/handoffs:
    parameters:
      - $ref: "#/components/parameters/map"
    get:
      operationId: listHandoffsInMap
      summary: List the running handoffs, oldest first
      x-role: read
      parameters:
        - $ref: "#/components/parameters/handoffLimit"
        - $ref: "#/components/parameters/handoffAfter"
        - $ref: "#/components/parameters/consistency"
        - $ref: "#/components/parameters/min_revision"
        - $ref: "#/components/parameters/timeout"
      responses:
        "200": {$ref: "#/components/responses/HandoffList"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/maps/{map}/autopilot:
    parameters:
      - $ref: "#/components/parameters/map"
    get:
      operationId: getAutopilotInMap
      summary: Say what the autopilot is doing, and why it waits
      x-role: read
      parameters:
        - $ref: "#/components/parameters/consistency"
        - $ref: "#/components/parameters/min_revision"
        - $ref: "#/components/parameters/timeout"
      responses:
        "200": {$ref: "#/components/responses/Autopilot"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/maps/{map}/partitions/{partition}/split:
    parameters:
      - $ref: "#/components/parameters/map"
      - $ref: "#/components/parameters/partition"
    post:
      operationId: splitInMap
      summary: Replace a range by two
      x-role: write
      parameters:
        - $ref: "#/components/parameters/If-Match"
        - $ref: "#/components/parameters/If-None-Match"
        - $ref: "#/components/parameters/if_owner"
        - $ref: "#/components/parameters/if_epoch"
        - $ref: "#/components/parameters/reason"
        - $ref: "#/components/parameters/force_reshape"
        - $ref: "#/components/parameters/dry_run"
        - $ref: "#/components/parameters/Idempotency-Key"
        - $ref: "#/components/parameters/timeout"
      requestBody: {$ref: "#/components/requestBodies/SplitRequest"}
      responses:
        "200": {$ref: "#/components/responses/Reshaped"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/maps/{map}/partitions/{partition}/merge:
    parameters:
      - $ref: "#/components/parameters/map"
      - $ref: "#/components/parameters/partition"
    post:
      operationId: mergeInMap
      summary: Replace two neighbouring ranges by one
      x-role: write
      parameters:
        - $ref: "#/components/parameters/If-Match"
        - $ref: "#/components/parameters/If-None-Match"
        - $ref: "#/components/parameters/if_owner"
        - $ref: "#/components/parameters/if_epoch"
        - $ref: "#/components/parameters/reason"
        - $ref: "#/components/parameters/force_reshape"
        - $ref: "#/components/parameters/dry_run"
        - $ref: "#/components/parameters/Idempotency-Key"
        - $ref: "#/components/parameters/timeout"
      requestBody: {$ref: "#/components/requestBodies/MergeRequest"}
      responses:
        "200": {$ref: "#/components/responses/Reshaped"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/maps/{map}/grow:
    parameters:
      - $ref: "#/components/parameters/map"
    post:
      operationId: growInMap
      summary: Multiply a fixed set of partitions
      x-role: admin
      parameters:
        - $ref: "#/components/parameters/reason"
        - $ref: "#/components/parameters/force_reshape"
        - $ref: "#/components/parameters/dry_run"
        - $ref: "#/components/parameters/Idempotency-Key"
        - $ref: "#/components/parameters/timeout"
      requestBody: {$ref: "#/components/requestBodies/GrowRequest"}
      responses:
        "200": {$ref: "#/components/responses/Map"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/maps/{map}/rebalance:
    parameters:
      - $ref: "#/components/parameters/map"
    post:
      operationId: rebalanceInMap
      summary: Make a plan and apply it
      x-role: write
      parameters:
        - $ref: "#/components/parameters/reason"
        - $ref: "#/components/parameters/Idempotency-Key"
        - $ref: "#/components/parameters/timeout"
      requestBody: {$ref: "#/components/requestBodies/RebalanceRequest"}
      responses:
        "200": {$ref: "#/components/responses/Plan"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/locks:
    get:
      operationId: listLocks
      summary: List the locks that are held
      x-role: read
      parameters:
        - $ref: "#/components/parameters/consistency"
        - $ref: "#/components/parameters/min_revision"
        - $ref: "#/components/parameters/timeout"
      responses:
        "200": {$ref: "#/components/responses/LockList"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/locks/{lock}:
    parameters:
      - $ref: "#/components/parameters/lock"
    get:
      operationId: getLock
      summary: Say who holds a lock
      x-role: read
      parameters:
        - $ref: "#/components/parameters/consistency"
        - $ref: "#/components/parameters/min_revision"
        - $ref: "#/components/parameters/timeout"
      responses:
        "200": {$ref: "#/components/responses/Lock"}
        default: {$ref: "#/components/responses/Problem"}
    post:
      operationId: acquireLock
      summary: Take a lock
      x-role: write
      parameters:
        - $ref: "#/components/parameters/wait"
        - $ref: "#/components/parameters/Idempotency-Key"
        - $ref: "#/components/parameters/timeout"
      requestBody: {$ref: "#/components/requestBodies/LockRequest"}
      responses:
        "201": {$ref: "#/components/responses/LockGrant"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/leases/{lease}:
    parameters:
      - $ref: "#/components/parameters/lease"
    put:
      operationId: renewLease
      summary: Renew a server's or a lock's lease
      x-role: write
      parameters:
        - $ref: "#/components/parameters/timeout"
      responses:
        "200": {$ref: "#/components/responses/Lease"}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      operationId: endLease
      summary: End a lease
      x-role: write
      parameters:
        - $ref: "#/components/parameters/Idempotency-Key"
        - $ref: "#/components/parameters/timeout"
      responses:
        "204": {$ref: "#/components/responses/Empty"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/status:
    get:
      operationId: status
      summary: Describe this node, with or without a majority
      x-role: read
      responses:
        "200": {$ref: "#/components/responses/Status"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/cluster:
    get:
      operationId: cluster
      summary: Describe the members, with or without a majority
      x-role: read
      responses:
        "200": {$ref: "#/components/responses/Cluster"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/cluster/health:
    get:
      operationId: checkup
      summary: Find what is wrong with the cluster and its maps, with or without a majority
      description: A token that is limited to some maps gets their findings, and no nodes.
      x-role: read
      parameters:
        - name: ignore
          in: query
          description: Codes of findings to leave out, separated by commas.
          schema: {type: string, example: "no_spare,backup_overdue"}
        - $ref: "#/components/parameters/timeout"
      responses:
        "200": {$ref: "#/components/responses/Checkup"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/cluster/members:
    post:
      operationId: addMember
      summary: Add a learner, which becomes a voter once it has caught up
      x-role: admin
      parameters:
        - $ref: "#/components/parameters/Idempotency-Key"
        - $ref: "#/components/parameters/timeout"
      requestBody: {$ref: "#/components/requestBodies/NewMember"}
      responses:
        "200": {$ref: "#/components/responses/Joined"}
        "201": {$ref: "#/components/responses/Joined"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/cluster/members/{node}:
    parameters:
      - $ref: "#/components/parameters/node"
    put:
      operationId: readdressMember
      summary: Change a member's peer address
      x-role: admin
      parameters:
        - $ref: "#/components/parameters/Idempotency-Key"
        - $ref: "#/components/parameters/timeout"
      requestBody: {$ref: "#/components/requestBodies/MemberUpdate"}
      responses:
        "200": {$ref: "#/components/responses/Member"}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      operationId: removeMember
      summary: Remove a member, unless that would cost the majority
      x-role: admin
      parameters:
        - $ref: "#/components/parameters/Idempotency-Key"
        - $ref: "#/components/parameters/member_id"
        - $ref: "#/components/parameters/timeout"
      responses:
        "204": {$ref: "#/components/responses/Empty"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/cluster/leader:
    post:
      operationId: transferLeader
      summary: Hand leadership to a voter
      x-role: admin
      parameters:
        - $ref: "#/components/parameters/timeout"
      requestBody: {$ref: "#/components/requestBodies/LeaderTransfer"}
      responses:
        "200": {$ref: "#/components/responses/Cluster"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/cluster/upgrade:
    post:
      operationId: upgrade
      summary: Raise the level to the highest that every member supports
      description: It cannot be lowered again. A 409 names the members that are older or unreachable.
      x-role: admin
      parameters:
        - $ref: "#/components/parameters/timeout"
      responses:
        "200": {$ref: "#/components/responses/Cluster"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/cluster/verify:
    post:
      operationId: verify
      summary: Compare the members' state
      x-role: admin
      parameters:
        - $ref: "#/components/parameters/timeout"
      responses:
        "200": {$ref: "#/components/responses/Verification"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/backup:
    get:
      operationId: backup
      summary: Download the whole state at one revision
      x-role: backup
      parameters:
        - $ref: "#/components/parameters/consistency"
        - $ref: "#/components/parameters/min_revision"
        - $ref: "#/components/parameters/timeout"
      responses:
        "200": {$ref: "#/components/responses/Backup"}
        default: {$ref: "#/components/responses/Problem"}
  /livez:
    get:
      operationId: livez
      summary: Succeed while the node runs
      security: []
      responses:
        "200": {$ref: "#/components/responses/OK"}
        default: {$ref: "#/components/responses/Problem"}
  /readyz:
    get:
      operationId: readyz
      summary: Succeed while the node can serve a linearizable read
      security: []
      parameters:
        - $ref: "#/components/parameters/timeout"
      responses:
        "200": {$ref: "#/components/responses/OK"}
        default: {$ref: "#/components/responses/Problem"}
  /openapi.yaml:
    get:
      operationId: openAPI
      summary: Read this document
      x-role: read
      responses:
        "200": {$ref: "#/components/responses/OpenAPI"}
        default: {$ref: "#/components/responses/Problem"}
  /metrics:
    get:
      operationId: metrics
      summary: Read this node's metrics
      x-role: read
      responses:
        "200": {$ref: "#/components/responses/Metrics"}
        default: {$ref: "#/components/responses/Problem"}
  /debug/pprof/:
    get:
      operationId: listProfiles
      summary: List this node's profiles
      x-role: admin
      responses:
        "200": {$ref: "#/components/responses/Profile"}
        default: {$ref: "#/components/responses/Problem"}
  /debug/pprof/{profile}:
    parameters:
      - $ref: "#/components/parameters/profile"
    get:
      operationId: profile
      summary: Read a profile, for go tool pprof
      x-role: admin
      parameters:
        - $ref: "#/components/parameters/seconds"
        - $ref: "#/components/parameters/debug"
        - $ref: "#/components/parameters/gc"
      responses:
        "200": {$ref: "#/components/responses/Profile"}
        default: {$ref: "#/components/responses/Problem"}

components:
  securitySchemes:
    token: {type: http, scheme: bearer}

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
    loadLimit:
      name: limit
      in: query
      description: How many of the hottest partitions to list.
      schema: {type: integer, minimum: 0, maximum: 100000, default: 100}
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
    force_owner:
      name: force
      in: query
      description: Take partitions from live owners though the map is handoff_only, or break a rule.
      schema: {type: boolean}
    from:
      name: from
      in: query
      description: In a range map, list in key order from the range that holds this position.
      schema: {type: string}
    to:
      name: to
      in: query
      description: In a range map, list in key order up to, but without, this position.
      schema: {type: string}
    force_reshape:
      name: force
      in: query
      description: Go on although a server that has the keys holds a lease that was not asked for with ranges.
      schema: {type: boolean}
    dry_run:
      name: dry_run
      in: query
      description: Answer as the write would, and change nothing.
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
      description: Keep changes after this revision or time; 410 if some after a revision were trimmed.
      schema: {$ref: "#/components/schemas/Moment"}
    before:
      name: before
      in: query
      description: Keep changes before this time or revision, such as the "next" of the page before.
      schema: {$ref: "#/components/schemas/Moment"}
    at:
      name: at
      in: query
      description: Answer as of this revision or time; 410 if history does not reach it.
      schema: {$ref: "#/components/schemas/Moment"}
    diff_from:
      name: from
      in: query
      required: true
      description: The revision or time to compare from.
      schema: {$ref: "#/components/schemas/Moment"}
    diff_to:
      name: to
      in: query
      description: The revision or time to compare to, by default the present.
      schema: {$ref: "#/components/schemas/Moment"}
    actor:
      name: actor
      in: query
      description: Keep this token's revisions.
      schema: {type: string}
    revisions:
      name: limit
      in: query
      description: The most revisions in a page.
      schema: {type: integer, minimum: 1, maximum: 10000, default: 100}
    seen_revision:
      name: revision
      in: query
      description: Name the routers that lack a change of the map up to this revision.
      schema: {$ref: "#/components/schemas/Revision"}
    router_wait:
      name: wait
      in: query
      description: How long to wait until none is behind; at most 60s.
      schema: {type: string, example: 30s}
    router:
      name: router
      in: path
      required: true
      schema: {$ref: "#/components/schemas/Name"}
    entries:
      name: limit
      in: query
      description: About how many entries. A page holds whole revisions.
      schema: {type: integer, minimum: 1, maximum: 10000, default: 100}
    node:
      name: node
      in: path
      required: true
      description: The member's name.
      schema: {$ref: "#/components/schemas/Name"}
    member_id:
      name: id
      in: query
      description: The member's id, so that a repeat spares a replacement of the same name.
      schema: {type: integer, minimum: 1}
    profile:
      name: profile
      in: path
      required: true
      description: Such as heap, goroutine, profile (the CPU's) or trace.
      schema: {type: string}
    seconds:
      name: seconds
      in: query
      description: How long to record.
      schema: {type: integer, minimum: 1, maximum: 300}
    debug:
      name: debug
      in: query
      description: Above 0, answer with text.
      schema: {type: integer}
    gc:
      name: gc
      in: query
      description: Above 0, collect garbage before a heap profile.
      schema: {type: integer}
    server:
      name: server
      in: path
      required: true
      description: The server's name.
      schema: {$ref: "#/components/schemas/Name"}
    lock:
      name: lock
      in: path
      required: true
      description: The lock's name.
      schema: {$ref: "#/components/schemas/Name"}
    lease:
      name: lease
      in: path
      required: true
      description: The lease's secret id.
      schema: {type: string}
    wait:
      name: wait
      in: query
      description: How long to wait for a lock that is held; at most 1h.
      schema: {type: string, example: 30s}

    partitionHealth:
      name: health
      in: query
      description: Only the partitions behind that figure of the map's health. Not with at, from or to.
      schema: {type: string, enum: [unowned, dead_owner, short_of_copies, rules_broken, handoffs]}
    serverHealth:
      name: health
      in: query
      description: Only the servers behind that figure of the map's health.
      schema: {type: string, enum: [dead_servers]}
    ifRegistered:
      name: If-Match
      in: header
      description: Change the server only if it is registered. It needs level 2.
      schema: {type: string, enum: ["*"]}
    handoffLimit:
      name: limit
      in: query
      schema: {type: integer, minimum: 1, maximum: 10000, default: 100}
    handoffAfter:
      name: after
      in: query
      description: The "next" of the page before.
      schema: {type: string}
  requestBodies:
    UndoRequest:
      required: true
      content:
        application/json:
          schema: {$ref: "#/components/schemas/UndoRequest"}
    RouterReport:
      required: true
      content:
        application/json:
          schema: {$ref: "#/components/schemas/RouterReport"}
    SplitRequest:
      content:
        application/json:
          schema: {$ref: "#/components/schemas/SplitRequest"}
    MergeRequest:
      required: true
      content:
        application/json:
          schema: {$ref: "#/components/schemas/MergeRequest"}
    GrowRequest:
      required: true
      content:
        application/json:
          schema: {$ref: "#/components/schemas/GrowRequest"}
    LeaveRequest:
      content:
        application/json:
          schema: {$ref: "#/components/schemas/LeaveRequest"}
    LoadReport:
      required: true
      content:
        application/json:
          schema: {$ref: "#/components/schemas/LoadReport"}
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
    NewMember:
      required: true
      content:
        application/json:
          schema: {$ref: "#/components/schemas/NewMember"}
    MemberUpdate:
      required: true
      content:
        application/json:
          schema: {$ref: "#/components/schemas/MemberUpdate"}
    LeaderTransfer:
      required: true
      content:
        application/json:
          schema: {$ref: "#/components/schemas/LeaderTransfer"}
    ServerSettings:
      content:
        application/json:
          schema: {$ref: "#/components/schemas/ServerSettings"}
    LeaseRequest:
      content:
        application/json:
          schema: {$ref: "#/components/schemas/LeaseRequest"}
    LockRequest:
      content:
        application/json:
          schema: {$ref: "#/components/schemas/LockRequest"}
    HandoffRequest:
      required: true
      content:
        application/json:
          schema: {$ref: "#/components/schemas/HandoffRequest"}
    HandoffCancel:
      content:
        application/json:
          schema: {$ref: "#/components/schemas/HandoffCancel"}
    HandoffStep:
      required: true
      content:
        application/json:
          schema: {$ref: "#/components/schemas/HandoffStep"}
    PlanRequest:
      content:
        application/json:
          schema: {$ref: "#/components/schemas/PlanRequest"}
    RebalanceRequest:
      content:
        application/json:
          schema: {$ref: "#/components/schemas/RebalanceRequest"}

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
          description: The record's revision, in quotes. From level 2, that of a text answer ends in -text.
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
    Revisions:
      description: A page of revisions.
      headers:
        Partmap-Revision: {$ref: "#/components/headers/Partmap-Revision"}
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Revisions"}
    Diff:
      description: The net change, or a page of it.
      headers:
        Partmap-Revision: {$ref: "#/components/headers/Partmap-Revision"}
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Diff"}
    Undone:
      description: What the undo did, or would do.
      headers:
        Partmap-Revision: {$ref: "#/components/headers/Partmap-Revision"}
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Undone"}
    Health:
      description: The map's health.
      headers:
        Partmap-Revision: {$ref: "#/components/headers/Partmap-Revision"}
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Health"}
    HandoffList:
      description: A page of running handoffs.
      headers:
        Partmap-Revision: {$ref: "#/components/headers/Partmap-Revision"}
      content:
        application/json:
          schema: {$ref: "#/components/schemas/HandoffList"}
    RouterList:
      description: The routers.
      headers:
        Partmap-Revision: {$ref: "#/components/headers/Partmap-Revision"}
      content:
        application/json:
          schema: {$ref: "#/components/schemas/RouterList"}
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
    Checkup:
      description: What this node finds. The status is 200 whatever that is.
      headers:
        Partmap-Revision: {$ref: "#/components/headers/Partmap-Revision"}
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Checkup"}
    Joined:
      description: All that the new node needs to start. A repeat while it is a learner is a 200.
      headers:
        Partmap-Revision: {$ref: "#/components/headers/Partmap-Revision"}
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Joined"}
    Member:
      description: The member.
      headers:
        Partmap-Revision: {$ref: "#/components/headers/Partmap-Revision"}
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Member"}
    Verification:
      description: Each member's hash, for those that reported within the timeout.
      headers:
        Partmap-Revision: {$ref: "#/components/headers/Partmap-Revision"}
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Verification"}
    Backup:
      description: One checksummed file. A failure on the way breaks the connection.
      headers:
        Partmap-Revision: {$ref: "#/components/headers/Partmap-Revision"}
      content:
        application/octet-stream:
          schema: {type: string, format: binary}
    Metrics:
      description: Prometheus metrics.
      content:
        text/plain:
          schema: {type: string}
    Profile:
      description: As Go's net/http/pprof writes it.
      content:
        "*/*": {}
    Server:
      description: The server.
      headers:
        Partmap-Revision: {$ref: "#/components/headers/Partmap-Revision"}
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Server"}
    ServerList:
      description: The servers, in natural order.
      headers:
        Partmap-Revision: {$ref: "#/components/headers/Partmap-Revision"}
      content:
        application/json:
          schema: {$ref: "#/components/schemas/ServerList"}
    Departure:
      description: The server, and what happens next.
      headers:
        Partmap-Revision: {$ref: "#/components/headers/Partmap-Revision"}
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Departure"}
    Load:
      description: The map's load.
      headers:
        Partmap-Revision: {$ref: "#/components/headers/Partmap-Revision"}
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Load"}
    Autopilot:
      description: The autopilot's status.
      headers:
        Partmap-Revision: {$ref: "#/components/headers/Partmap-Revision"}
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Autopilot"}
    Reshaped:
      description: The new ranges.
      headers:
        Partmap-Revision: {$ref: "#/components/headers/Partmap-Revision"}
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Reshaped"}
    Lease:
      description: The lease.
      headers:
        Partmap-Revision: {$ref: "#/components/headers/Partmap-Revision"}
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Lease"}
    Lock:
      description: The lock.
      headers:
        Partmap-Revision: {$ref: "#/components/headers/Partmap-Revision"}
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Lock"}
    LockGrant:
      description: The lock, and the lease that keeps it.
      headers:
        Partmap-Revision: {$ref: "#/components/headers/Partmap-Revision"}
      content:
        application/json:
          schema: {$ref: "#/components/schemas/LockGrant"}
    LockList:
      description: The locks, in natural order.
      headers:
        Partmap-Revision: {$ref: "#/components/headers/Partmap-Revision"}
      content:
        application/json:
          schema: {$ref: "#/components/schemas/LockList"}
    Plan:
      description: The plan.
      headers:
        Partmap-Revision: {$ref: "#/components/headers/Partmap-Revision"}
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Plan"}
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
        WWW-Authenticate:
          description: With a 401.
          schema: {type: string}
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
    SizeOrNull: {type: integer, format: int64, nullable: true, minimum: 0, maximum: 1000000000000000, description: Null clears it.}
    CapacityOrNull: {type: integer, format: int64, nullable: true, minimum: 1, maximum: 1000000000000000, description: Null clears it.}
    ZonesOrNull: {type: array, nullable: true, maxItems: 16, uniqueItems: true, description: Null clears them., items: {$ref: "#/components/schemas/Name"}}
    NameOrNull: {type: string, nullable: true, maxLength: 128, description: Null or an empty string clears it.}
    Hash: {type: string, enum: [xxhash, kafka-murmur2, kafka-crc32, redis-crc16, ranges, xxhash-ranges]}
    Record:
      type: object
      required: &recordRequired [partition, owner, epoch, revision]
      properties: &recordProperties
        partition: {$ref: "#/components/schemas/Name"}
        owner: {$ref: "#/components/schemas/Owner"}
        epoch: {$ref: "#/components/schemas/Revision"}
        revision: {$ref: "#/components/schemas/Revision"}
        standbys: {$ref: "#/components/schemas/Servers"}
        in_sync: {$ref: "#/components/schemas/Servers"}
        meta: {$ref: "#/components/schemas/Meta"}
        size: {type: integer, format: int64, description: In the user's own unit. One without counts as the mean.}
        zones: {type: array, description: The only zones for it and its standbys., items: {$ref: "#/components/schemas/Name"}}
        apart: {type: string, description: "A group, of which no server owns two."}
        pool: {type: string, description: That of the servers that may have it.}
        pin: {type: string, description: The server on which plans put it whenever they can.}
        start: {type: string, description: A range's first position.}
        end: {type: string, description: The position after a range's last. The last range has none.}
        parents: {type: array, description: "Those that had its keys before a split, a merge or a grow.", items: {$ref: "#/components/schemas/Name"}}
        handoff: {$ref: "#/components/schemas/Handoff"}
        address: {type: string, description: "The owner's, in the answer to locate."}
    RecordOrNull:
      # In OpenAPI 3.0 a reference cannot be made nullable, so this repeats Record.
      type: object
      nullable: true
      required: *recordRequired
      properties: *recordProperties
    Update:
      type: object
      additionalProperties: false
      minProperties: 1
      properties:
        owner: {$ref: "#/components/schemas/Owner"}
        standbys: {$ref: "#/components/schemas/Servers"}
        in_sync: {$ref: "#/components/schemas/Servers"}
        meta: {$ref: "#/components/schemas/Meta"}
        size: {$ref: "#/components/schemas/SizeOrNull"}
        zones: {$ref: "#/components/schemas/ZonesOrNull"}
        apart: {$ref: "#/components/schemas/NameOrNull"}
        pool: {$ref: "#/components/schemas/NameOrNull"}
        pin: {$ref: "#/components/schemas/NameOrNull"}
        force: {type: boolean, description: "Take the partition from a live owner though the map is handoff_only, or break a rule."}
        lease: {type: string, description: Holds while it is the present lease of the partition's owner.}
        if_live_since: {type: integer, format: int64, minimum: 0, description: Holds if each server added to in_sync has held one lease since this revision.}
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
        size: {$ref: "#/components/schemas/SizeOrNull"}
        zones: {$ref: "#/components/schemas/ZonesOrNull"}
        apart: {$ref: "#/components/schemas/NameOrNull"}
        pool: {$ref: "#/components/schemas/NameOrNull"}
        pin: {$ref: "#/components/schemas/NameOrNull"}
        delete: {type: boolean}
        if_owner: {$ref: "#/components/schemas/Owner"}
        if_epoch: {$ref: "#/components/schemas/Revision"}
        if_revision: {$ref: "#/components/schemas/Revision"}
        force: {type: boolean, description: "Take the partition from a live owner though the map is handoff_only, or break a rule."}
        lease: {type: string, description: Holds while it is the present lease of the partition's owner.}
        if_live_since: {type: integer, format: int64, minimum: 0, description: Holds if each server added to in_sync has held one lease since this revision.}
    Batch:
      type: object
      additionalProperties: false
      required: [changes]
      properties:
        changes: {type: array, maxItems: 100000, items: {$ref: "#/components/schemas/Change"}}
        reason: {$ref: "#/components/schemas/Reason"}
        if_unchanged_since: {$ref: "#/components/schemas/Revision"}
        lock: {$ref: "#/components/schemas/Fence"}
        atomic: {type: boolean, default: true}
        force: {type: boolean, description: As force on every change.}
        dry_run: {type: boolean, description: "Answer as the write would, and change nothing."}
    BatchResult:
      type: object
      required: [revision, changed]
      properties:
        revision: {$ref: "#/components/schemas/Revision"}
        changed: {type: integer}
        diff:
          description: What a dry run would change. Its revision is the one that it was tried on.
          type: array
          items: {$ref: "#/components/schemas/RecordDiff"}
        warnings:
          description: Of a dry run, the new owners that are unlikely to serve.
          type: array
          items: {$ref: "#/components/schemas/Warning"}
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
        partitions: {type: integer, minimum: 1, maximum: 10000000}
        hash: {$ref: "#/components/schemas/Hash"}
        standbys: {type: integer, minimum: 0, maximum: 16}
        failover: {$ref: "#/components/schemas/Failover"}
        registered_only: {type: boolean}
        handoff_only: {type: boolean, description: Refuse a write that would take a partition from an owner whose lease is alive.}
        balance: {type: string, enum: [count, size, load], description: What plans even out.}
        tolerance: {type: number, minimum: 0.01, maximum: 10, description: How far above its share a server must be before a plan by load moves anything. By default 0.1.}
        load_window: {type: string, description: "The time over which load is smoothed, from 1s to 1h. By default 1m."}
        autopilot: {type: boolean, description: The cluster makes its own plans and carries them out.}
        max_in_flight: {type: integer, minimum: 1, maximum: 1000, description: Handoffs that the autopilot runs at once. By default 16.}
        handoff_timeout: {type: string, description: "How long the autopilot gives a handoff, at most 24h. By default 5m."}
        moves_per_minute: {type: integer, minimum: 1, maximum: 10000, description: The autopilot's budget for balancing. By default 60.}
        grace: {type: string, description: "How long failover waits for a server whose lease has ended, from 0s to 24h."}
        min_partitions: {type: integer, minimum: 0, maximum: 1000000, description: The autopilot merges no further. By default as many ranges as the map started with.}
        max_partitions: {type: integer, minimum: 0, maximum: 1000000, description: The autopilot splits no further. By default 4096.}
    Map:
      type: object
      required: &mapRequired [map, hash, count, revision]
      properties: &mapProperties
        map: {$ref: "#/components/schemas/Name"}
        partitions: {type: integer, description: The size of a fixed set of partitions.}
        hash: {$ref: "#/components/schemas/Hash"}
        standbys: {type: integer, minimum: 0, maximum: 16}
        failover: {$ref: "#/components/schemas/Failover"}
        registered_only: {type: boolean}
        handoff_only: {type: boolean}
        balance: {type: string, enum: [count, size, load], description: What plans even out.}
        tolerance: {type: number, minimum: 0.01, maximum: 10, description: How far above its share a server must be before a plan by load moves anything. By default 0.1.}
        load_window: {type: string, description: "The time over which load is smoothed, from 1s to 1h. By default 1m."}
        autopilot: {type: boolean, description: The cluster makes its own plans and carries them out.}
        max_in_flight: {type: integer, minimum: 1, maximum: 1000, description: Handoffs that the autopilot runs at once. By default 16.}
        handoff_timeout: {type: string, description: "How long the autopilot gives a handoff, at most 24h. By default 5m."}
        moves_per_minute: {type: integer, minimum: 1, maximum: 10000, description: The autopilot's budget for balancing. By default 60.}
        grace: {type: string, description: "How long failover waits for a server whose lease has ended, from 0s to 24h."}
        min_partitions: {type: integer, minimum: 0, maximum: 1000000, description: The autopilot merges no further. By default as many ranges as the map started with.}
        max_partitions: {type: integer, minimum: 0, maximum: 1000000, description: The autopilot splits no further. By default 4096.}
        failover_paused: {type: boolean, description: Too many servers are down for failover to move anything.}
        count: {type: integer}
        revision: {$ref: "#/components/schemas/Revision"}
    MapList:
      type: object
      required: [revision, maps]
      properties:
        revision: {$ref: "#/components/schemas/Revision"}
        maps: {type: array, items: {$ref: "#/components/schemas/Map"}}
    Failover: {type: string, enum: ["off", in_sync, any]}
    Weight: {type: number, minimum: 0.001, maximum: 1000000}
    ServerState: {type: string, enum: [active, cordoned, draining]}
    TTL: {type: string, description: From 1s to 1h., default: 10s}
    ServerSettings:
      type: object
      additionalProperties: false
      properties:
        address: {type: string, maxLength: 512}
        zone: {type: string}
        weight: {$ref: "#/components/schemas/Weight"}
        state: {$ref: "#/components/schemas/ServerState"}
        capacity: {$ref: "#/components/schemas/CapacityOrNull"}
        pool: {$ref: "#/components/schemas/NameOrNull"}
    ServerRecord:
      type: object
      required: &serverRequired [server, weight, state, registered, live]
      properties: &serverProperties
        server: {$ref: "#/components/schemas/Name"}
        address: {type: string, maxLength: 512}
        zone: {type: string}
        weight: {$ref: "#/components/schemas/Weight"}
        state: {$ref: "#/components/schemas/ServerState"}
        capacity: {type: integer, format: int64, description: The most that the sizes of its copies may add up to.}
        pool: {type: string}
        leaving: {type: boolean, description: It counts as draining until its present lease ends.}
        registered: {type: boolean}
        live: {type: boolean, nullable: true, description: Null if it never held a lease.}
    Server:
      allOf:
        - {$ref: "#/components/schemas/ServerRecord"}
        - type: object
          required: [partitions]
          properties:
            partitions: {type: integer, description: How many it owns.}
            standbys: {type: integer, description: How many it stands by for. Only reads count them.}
    ServerList:
      type: object
      required: [revision, servers]
      properties:
        revision: {$ref: "#/components/schemas/Revision"}
        servers: {type: array, items: {$ref: "#/components/schemas/Server"}}
        warnings: {type: array, items: {$ref: "#/components/schemas/Warning"}}
    ServerChange:
      type: object
      required: [server, record]
      properties:
        server: {$ref: "#/components/schemas/Name"}
        record: {type: object, nullable: true, required: *serverRequired, properties: *serverProperties}
    LeaveRequest:
      type: object
      additionalProperties: false
      properties:
        lease: {type: string, description: "If given, it must be the server's present lease."}
    Departure:
      allOf:
        - {$ref: "#/components/schemas/Server"}
        - type: object
          required: [will_move, message]
          properties:
            will_move: {type: boolean, description: The autopilot is going to hand its partitions to others.}
            message: {type: string}
    LoadReport:
      type: object
      additionalProperties: false
      required: [load]
      properties:
        load:
          type: object
          description: A rate for each partition. Those that the server does not own are ignored.
          maxProperties: 4096
          additionalProperties: {type: number, minimum: 0, maximum: 1.0e+15}
        middle:
          type: object
          description: The position that halves a range's load, or "" where one key has nearly all of it.
          additionalProperties: {type: string}
    Load:
      type: object
      required: [revision, servers, shares, partitions]
      properties:
        revision: {$ref: "#/components/schemas/Revision"}
        servers: {type: object, additionalProperties: {type: number}}
        shares: {type: object, additionalProperties: {type: number}, description: What each server that may gain partitions would have if all were even.}
        partitions: {type: array, items: {$ref: "#/components/schemas/PartitionLoad"}, description: The hottest first.}
    PartitionLoad:
      type: object
      required: [partition, owner, load]
      properties:
        partition: {$ref: "#/components/schemas/Name"}
        owner: {type: string, nullable: true}
        load: {type: number}
        estimated: {type: boolean, description: "It has no recent report, and counts as the mean of the others."}
    Autopilot:
      type: object
      required: [state, in_flight, moves_left, budget_left, reasons]
      properties:
        state: {type: string, enum: ["off", settled, moving, waiting, blocked]}
        in_flight: {type: integer, description: "The map's handoffs, whoever started them."}
        moves_left: {type: integer, description: The moves of its present plan that have yet to start.}
        budget_left: {type: integer, description: What the last minute has left of moves_per_minute.}
        reasons: {type: array, items: {$ref: "#/components/schemas/AutopilotReason"}}
    AutopilotReason:
      type: object
      required: [code, message]
      properties:
        code: {type: string, description: More may be added.}
        message: {type: string}
    SplitRequest:
      type: object
      additionalProperties: false
      properties:
        at: {type: string, maxLength: 4096, description: Where the second half starts. Among hashes it is the middle by default.}
        force: {type: boolean}
        lock: {$ref: "#/components/schemas/Fence"}
        reason: {$ref: "#/components/schemas/Reason"}
    MergeRequest:
      type: object
      additionalProperties: false
      required: [with]
      properties:
        with: {$ref: "#/components/schemas/Name"}
        force: {type: boolean}
        lock: {$ref: "#/components/schemas/Fence"}
        reason: {$ref: "#/components/schemas/Reason"}
    GrowRequest:
      type: object
      additionalProperties: false
      required: [partitions]
      properties:
        partitions: {type: integer, minimum: 1, maximum: 10000000, description: A multiple of the present count.}
        force: {type: boolean}
        lock: {$ref: "#/components/schemas/Fence"}
        reason: {$ref: "#/components/schemas/Reason"}
    Reshaped:
      type: object
      required: [revision, partitions]
      properties:
        revision: {$ref: "#/components/schemas/Revision"}
        partitions: {type: array, description: In key order., items: {$ref: "#/components/schemas/Record"}}
    LeaseRequest:
      type: object
      additionalProperties: false
      properties:
        ranges: {type: boolean, description: "The holder keeps the rule for partitions that are split, merged or grown."}
        ttl: {$ref: "#/components/schemas/TTL"}
    Lease:
      type: object
      required: [lease, ttl]
      properties:
        lease: {type: string, description: A secret id.}
        ttl: {$ref: "#/components/schemas/TTL"}
        level: {type: integer, description: "The cluster's, from level 2 on."}
    LockRequest:
      type: object
      additionalProperties: false
      properties:
        holder: {type: string, maxLength: 256}
        ttl: {$ref: "#/components/schemas/TTL"}
    Lock:
      type: object
      required: [lock, holder, token, ttl]
      properties:
        lock: {$ref: "#/components/schemas/Name"}
        holder: {type: string}
        token: {$ref: "#/components/schemas/Revision"}
        ttl: {$ref: "#/components/schemas/TTL"}
    LockGrant:
      allOf:
        - {$ref: "#/components/schemas/Lock"}
        - {$ref: "#/components/schemas/Lease"}
    LockList:
      type: object
      required: [revision, locks]
      properties:
        revision: {$ref: "#/components/schemas/Revision"}
        locks: {type: array, items: {$ref: "#/components/schemas/Lock"}}
    Fence:
      type: object
      additionalProperties: false
      required: [name, token]
      properties:
        name: {$ref: "#/components/schemas/Name"}
        token: {$ref: "#/components/schemas/Revision"}
    Handoff:
      type: object
      required: [id, to, phase]
      properties:
        id: {$ref: "#/components/schemas/Revision"}
        to: {$ref: "#/components/schemas/Name"}
        phase: {type: string, enum: [preparing, releasing]}
    HandoffRequest:
      type: object
      additionalProperties: false
      required: [to]
      properties:
        to: {$ref: "#/components/schemas/Name"}
        timeout: {type: string, description: At most 24h., default: 5m}
        lock: {$ref: "#/components/schemas/Fence"}
        reason: {$ref: "#/components/schemas/Reason"}
        if_owner_live: {type: boolean, description: Holds unless the owner's lease has ended.}
        force: {type: boolean, description: Start it against a rule.}
    HandoffCancel:
      type: object
      additionalProperties: false
      properties:
        lock: {$ref: "#/components/schemas/Fence"}
        reason: {$ref: "#/components/schemas/Reason"}
    HandoffStep:
      type: object
      additionalProperties: false
      required: [id]
      properties:
        id: {$ref: "#/components/schemas/Revision"}
        lease: {type: string, description: Must be the present lease of the server whose step it is.}
    PlanRequest:
      type: object
      additionalProperties: false
      properties:
        max_moves: {type: integer, minimum: 1, maximum: 100000}
        add: {type: array, maxItems: 100000, items: {$ref: "#/components/schemas/AddedServer"}}
        remove: {type: array, maxItems: 100000, items: {$ref: "#/components/schemas/Name"}}
        drain: {type: string, description: "Imagine this server draining, and plan only the changes that take something from it."}
        handoff: {type: boolean, description: "Plan for handoffs, whose targets copy the data before they take over."}
        accept_loss: {type: boolean, description: "Let a dead owner's partition go to a server without its data, though failover is in_sync."}
    AddedServer:
      type: object
      additionalProperties: false
      required: [server]
      properties:
        server: {$ref: "#/components/schemas/Name"}
        address: {type: string, maxLength: 512}
        zone: {type: string}
        weight: {$ref: "#/components/schemas/Weight"}
        state: {$ref: "#/components/schemas/ServerState"}
        capacity: {$ref: "#/components/schemas/CapacityOrNull"}
        pool: {$ref: "#/components/schemas/NameOrNull"}
    RebalanceRequest:
      type: object
      additionalProperties: false
      properties:
        max_moves: {type: integer, minimum: 1, maximum: 100000}
        reason: {$ref: "#/components/schemas/Reason"}
        lock: {$ref: "#/components/schemas/Fence"}
        handoff: {type: boolean, description: Start each move as a handoff.}
        handoff_timeout: {type: string, description: At most 24h., default: 5m}
        accept_loss: {type: boolean, description: As in a plan's request.}
        if_plan: {type: string, description: The id that the plan must have.}
        moves:
          type: array
          maxItems: 100000
          items: {$ref: "#/components/schemas/PlannedMove"}
          description: Make just these, in place of a new plan. Those already made are skipped. Not with if_plan or max_moves.
        standby_changes: {type: array, maxItems: 100000, items: {$ref: "#/components/schemas/StandbyChange"}, description: Only with moves.}
    Plan:
      type: object
      required: [id, revision, moves, lower_bound, standby_changes, before, after, warnings]
      properties:
        id: {type: string}
        revision: {$ref: "#/components/schemas/Revision"}
        moves: {type: array, items: {$ref: "#/components/schemas/PlannedMove"}}
        lower_bound: {type: integer, description: "The fewest moves that balance the map, in this round and later ones. With rules, by size or by load, the fewest that were found."}
        standby_changes: {type: array, items: {$ref: "#/components/schemas/StandbyChange"}}
        before: {$ref: "#/components/schemas/Counts"}
        after: {$ref: "#/components/schemas/Counts"}
        standbys_before: {$ref: "#/components/schemas/Counts"}
        standbys_after: {$ref: "#/components/schemas/Counts"}
        copies: {type: integer, description: How many new copies the plan makes.}
        rounds_left: {type: integer, description: "0 if nothing follows, or else at least how many plans follow once the copies are in sync."}
        size_moved: {type: integer, format: int64, description: "The sum of the moves' sizes, in a map that has sizes or is balanced by them."}
        size_before: &sizes {type: object, description: The size of what each server owns., additionalProperties: {type: integer, format: int64}}
        size_after: *sizes
        load_before: &loads {type: object, description: "Each server's load, in a plan by load.", additionalProperties: {type: number}}
        load_after: *loads
        load_floor: {type: number, description: No placement can bring the busiest server below it.}
        warnings: {type: array, items: {$ref: "#/components/schemas/Warning"}}
    PlannedMove:
      type: object
      required: [partition, from, to]
      properties:
        partition: {$ref: "#/components/schemas/Name"}
        from: {$ref: "#/components/schemas/Owner"}
        to: {$ref: "#/components/schemas/Name"}
        size: {type: integer, format: int64, description: "The partition's, or the mean if it has none. It only informs."}
        cause: {type: string, enum: [rule, pin, home], description: "Left out of a move that only places, empties or evens out. It only informs."}
    StandbyChange:
      type: object
      required: [partition, standbys]
      properties:
        partition: {$ref: "#/components/schemas/Name"}
        standbys: {$ref: "#/components/schemas/Servers"}
    Counts: {type: object, description: Partitions by server., additionalProperties: {type: integer}}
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
    Moment:
      type: string
      description: A revision, or an RFC 3339 time with its zone.
      example: "2026-03-01T14:02:00Z"
    RecordDiff:
      type: object
      required: [partition, before, after]
      properties:
        partition: {$ref: "#/components/schemas/Name"}
        before: {$ref: "#/components/schemas/RecordOrNull"}
        after: {$ref: "#/components/schemas/RecordOrNull"}
    FieldDiffs:
      type: array
      description: The fields that differ, as text for people.
      items:
        type: object
        required: [field, before, after]
        properties:
          field: {type: string}
          before: {type: string}
          after: {type: string}
    ServerDiff:
      type: object
      description: Null stands for a server that is not registered. A change from before level 2 has no before.
      required: [server, after]
      properties:
        server: {$ref: "#/components/schemas/Name"}
        before: {type: object, nullable: true, required: *serverRequired, properties: *serverProperties}
        after: {type: object, nullable: true, required: *serverRequired, properties: *serverProperties}
        fields: {$ref: "#/components/schemas/FieldDiffs"}
    MapDiff:
      type: object
      required: [after]
      properties:
        before: {type: object, nullable: true, required: *mapRequired, properties: *mapProperties}
        after: {$ref: "#/components/schemas/Map"}
        fields: {$ref: "#/components/schemas/FieldDiffs"}
    Diff:
      type: object
      required: [from, to, changes]
      properties:
        from: {$ref: "#/components/schemas/Revision"}
        to: {$ref: "#/components/schemas/Revision"}
        map: {$ref: "#/components/schemas/MapDiff"}
        servers: {type: array, items: {$ref: "#/components/schemas/ServerDiff"}}
        changes: {type: array, items: {$ref: "#/components/schemas/RecordDiff"}}
        next: {$ref: "#/components/schemas/Name"}
    Revisions:
      type: object
      required: [revisions, oldest]
      properties:
        revisions: {type: array, items: {$ref: "#/components/schemas/RevisionEntry"}}
        oldest: {type: integer, format: int64, description: The first revision at which the map can be read.}
        next: {$ref: "#/components/schemas/Revision"}
    RevisionEntry:
      type: object
      required: [revision, time, actor, reason, summary, changed]
      properties:
        revision: {$ref: "#/components/schemas/Revision"}
        time: {type: string, format: date-time}
        actor: {type: string}
        reason: {$ref: "#/components/schemas/Reason"}
        summary: {type: string, description: "One line for people, whose wording may change."}
        changed: {type: integer, description: How many partitions it changed.}
        servers_changed: {type: integer}
        servers: {type: array, maxItems: 100, items: {$ref: "#/components/schemas/ServerDiff"}}
        map: {$ref: "#/components/schemas/MapDiff"}
    UndoRequest:
      type: object
      description: It has either revision, to take that one back, or since, to return the partitions to it.
      additionalProperties: false
      properties:
        revision: {$ref: "#/components/schemas/Revision"}
        since: {$ref: "#/components/schemas/Revision"}
        handoff: {type: boolean, description: Start each move as a handoff.}
        force: {type: boolean}
        if_undo: {type: string, description: The id that a dry run gave.}
        dry_run: {type: boolean}
        lock: {$ref: "#/components/schemas/Fence"}
        reason: {$ref: "#/components/schemas/Reason"}
    Undone:
      type: object
      description: Only a dry run has diff, servers and map.
      required: [revision, id, changed, handoffs, warnings]
      properties:
        revision: {$ref: "#/components/schemas/Revision"}
        id: {type: string}
        changed: {type: integer}
        handoffs: {type: integer}
        warnings: {type: array, items: {$ref: "#/components/schemas/Warning"}}
        diff: {type: array, items: {$ref: "#/components/schemas/RecordDiff"}}
        servers: {type: array, items: {$ref: "#/components/schemas/ServerDiff"}}
        map: {$ref: "#/components/schemas/MapDiff"}
    RouterReport:
      type: object
      additionalProperties: false
      properties:
        revision: {$ref: "#/components/schemas/Revision"}
        ttl: {type: string, example: 30s}
    Tally:
      type: object
      required: [count, names]
      properties:
        count: {type: integer}
        names: {description: The first ten., type: array, items: {$ref: "#/components/schemas/Name"}}
    Health:
      type: object
      required: [map, revision, healthy, unowned, dead_owner, short_of_copies, rules_broken, dead_servers, handoffs, findings]
      properties:
        map: {$ref: "#/components/schemas/Name"}
        revision: {$ref: "#/components/schemas/Revision"}
        healthy: {type: boolean, description: There are no findings.}
        unowned: {$ref: "#/components/schemas/Tally"}
        dead_owner: {$ref: "#/components/schemas/Tally"}
        short_of_copies: {$ref: "#/components/schemas/Tally"}
        rules_broken: {$ref: "#/components/schemas/Tally"}
        dead_servers: {$ref: "#/components/schemas/Tally"}
        handoffs:
          type: object
          required: [count, names, oldest_age, stuck]
          properties:
            count: {type: integer}
            names: {description: The ten oldest., type: array, items: {$ref: "#/components/schemas/Name"}}
            oldest_age: {type: string}
            stuck: {type: integer}
        failover_paused: {type: boolean}
        findings: {type: array, items: {$ref: "#/components/schemas/Finding"}}
    Finding:
      type: object
      required: [code, severity, message, remedy]
      properties:
        code: {type: string, example: dead_owner}
        severity: {type: string, enum: [critical, warning]}
        map: {$ref: "#/components/schemas/Name"}
        node: {$ref: "#/components/schemas/Name"}
        message: {type: string}
        remedy: {type: string}
    HandoffList:
      type: object
      required: [revision, handoffs]
      properties:
        revision: {$ref: "#/components/schemas/Revision"}
        handoffs:
          type: array
          items:
            type: object
            required: [partition, owner, id, to, phase, age, timeout, stuck]
            properties:
              partition: {$ref: "#/components/schemas/Name"}
              owner: {type: string, nullable: true}
              id: {$ref: "#/components/schemas/Revision"}
              to: {$ref: "#/components/schemas/Name"}
              phase: {type: string, enum: [preparing, releasing]}
              age: {type: string}
              timeout: {type: string}
              stuck: {type: boolean, description: "It has run for half of its timeout, or for an hour."}
        next: {type: string}
    RouterList:
      type: object
      required: [revision, routers]
      properties:
        revision: {$ref: "#/components/schemas/Revision"}
        routers: {type: array, items: {$ref: "#/components/schemas/Router"}}
        behind: {type: array, items: {$ref: "#/components/schemas/Name"}}
    Router:
      type: object
      required: [router, revision, ttl, last_heard, current]
      properties:
        router: {$ref: "#/components/schemas/Name"}
        revision: {$ref: "#/components/schemas/Revision"}
        ttl: {type: string}
        last_heard: {type: string, format: date-time}
        current: {type: boolean, description: It has every change of the map so far.}
    SnapshotEvent:
      type: object
      required: [revision, page, last, partitions]
      properties:
        revision: {$ref: "#/components/schemas/Revision"}
        page: {type: integer, minimum: 1}
        last: {type: boolean}
        map: {$ref: "#/components/schemas/Map"}
        servers: {type: array, items: {$ref: "#/components/schemas/ServerRecord"}}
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
        servers: {type: array, items: {$ref: "#/components/schemas/ServerChange"}}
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
        mismatched: {type: array, description: Members whose state differed when last compared., items: {$ref: "#/components/schemas/Name"}}
    Cluster:
      type: object
      required: [leader, term, majority, tolerates, members, warnings]
      properties:
        leader: {type: string}
        term: {type: integer}
        level: {type: integer, description: Which commands and rules are in force.}
        majority: {type: integer}
        tolerates: {type: integer, description: How many more voters can fail now.}
        members: {type: array, items: {$ref: "#/components/schemas/Member"}}
        warnings: {type: array, items: {$ref: "#/components/schemas/Warning"}}
    Member:
      type: object
      required: [id, name, peer_address, client_address, zone, voter, reachable, applied, lag]
      properties:
        id: {type: integer, description: Never used again.}
        name: {$ref: "#/components/schemas/Name"}
        peer_address: {type: string}
        client_address: {type: string}
        zone: {type: string}
        voter: {type: boolean}
        reachable: {type: boolean}
        applied: {type: integer}
        lag: {type: integer, description: Log entries that it has yet to apply.}
        max_level: {type: integer, description: The highest level that it supports. Only while it is reachable.}
        version: {type: string, description: Only while it is reachable and tells.}
    Warning:
      type: object
      required: [code, message]
      properties:
        code: {type: string, example: no_spare}
        message: {type: string}
    Checkup:
      type: object
      required: [node, healthy, has_majority, leader, nodes, maps, findings, unchecked]
      properties:
        node: {$ref: "#/components/schemas/Name"}
        healthy: {type: boolean, description: There are no findings.}
        has_majority: {type: boolean, description: "A majority confirmed this node's copy within half of the timeout."}
        leader: {type: string}
        level: {type: integer}
        nodes:
          type: array
          items:
            allOf:
              - $ref: "#/components/schemas/Member"
              - type: object
                properties:
                  vitals: {$ref: "#/components/schemas/Vitals"}
        maps: {type: integer, description: How many were looked at.}
        last_backup: {type: string, format: date-time}
        findings: {description: The gravest first., type: array, maxItems: 1000, items: {$ref: "#/components/schemas/Finding"}}
        findings_left_out: {type: integer}
        ignored: {type: integer}
        unchecked: {description: "What could not be looked at, and why.", type: array, items: {type: string}}
    Vitals:
      type: object
      required: [syncs, free_bytes, disk_bytes, disk_low, clock_offset_ms]
      properties:
        sync_time: {type: string, description: Nine in ten of the log's latest syncs took no longer.}
        syncs: {type: integer, description: How many that goes by.}
        free_bytes: {type: integer}
        disk_bytes: {type: integer}
        disk_low: {type: boolean, description: The node refuses writes for lack of space.}
        clock_offset_ms: {type: integer, description: How far its clock is ahead of the middle one among the nodes.}
        certificate_begins: {type: string, format: date-time}
        certificate_ends: {type: string, format: date-time}
    NewMember:
      type: object
      additionalProperties: false
      required: [name, peer_address]
      properties:
        name: {$ref: "#/components/schemas/Name"}
        peer_address: {type: string, example: "10.0.0.4:7401"}
        client_address: {type: string}
        zone: {$ref: "#/components/schemas/Name"}
        max_level: {type: integer, description: The highest level that the new node supports. One below the cluster's is a 409.}
    Joined:
      type: object
      required: [member, cluster_id, members, next_id, membership_version]
      properties:
        member: {$ref: "#/components/schemas/Member"}
        cluster_id: {type: string}
        members: {type: array, items: {$ref: "#/components/schemas/Member"}}
        next_id: {type: integer}
        membership_version: {type: integer}
    MemberUpdate:
      type: object
      additionalProperties: false
      required: [peer_address]
      properties:
        peer_address: {type: string, example: "10.0.0.4:7401"}
    LeaderTransfer:
      type: object
      additionalProperties: false
      required: [to]
      properties:
        to: {$ref: "#/components/schemas/Name"}
    Verification:
      type: object
      required: [consistent, complete, revision, members]
      properties:
        consistent: {type: boolean, description: Every reachable member reported the same state.}
        complete: {type: boolean, description: Every member reported.}
        revision: {$ref: "#/components/schemas/Revision"}
        members: {type: array, items: {$ref: "#/components/schemas/MemberHash"}}
    MemberHash:
      type: object
      required: [name, reported]
      properties:
        name: {$ref: "#/components/schemas/Name"}
        reported: {type: boolean}
        hash: {type: string}
        differs: {type: boolean}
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
              of: {type: string, description: "In an undo, says that partition is the name of a server, or of the map."}
              current: {$ref: "#/components/schemas/RecordOrNull"}
              code: {type: string, description: "Why one of a rebalance's moves cannot be made, as an error code."}
              detail: {type: string}
        oldest_revision: {$ref: "#/components/schemas/Revision"}
        holder: {type: string, description: With lock_held.}
        token: {$ref: "#/components/schemas/Revision"}

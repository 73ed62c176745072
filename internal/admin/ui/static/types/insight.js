// What the routes below /api/insight/ answer. They speak for the whole network.

/** @typedef {{broker: string, reason: string}} Missing */

/**
 * @typedef {object} MapNode
 * @property {string} id
 * @property {string} name
 * @property {"broker" | "cell" | "activemq" | "site" | "address"} kind
 * @property {boolean} reachable
 * @property {number} hops
 * @property {string[]} alarms
 * @property {{version: string} & Record<"queues" | "consumers" | "connections" | "ready" | "unacknowledged" | "outboxed" | "in_doubt"
 *   | "publish_rate" | "deliver_rate", number>} [figures]
 * @property {{nodes: {name: string, role: string, reachable: boolean, trouble?: string}[]}} [cell]
 */

/**
 * @typedef {{id: string, kind: "link" | "bridge" | "federation" | "shovel", from: string, to: string, up: boolean, address?: string,
 *   label?: string, since?: string, reason?: string, rate?: number, rate_back?: number, limits?: string}} MapEdge
 * @typedef {{self: string, nodes: MapNode[], edges: MapEdge[], missing: Missing[]}} NetworkMap
 */

/**
 * @typedef {{vhost: string, kind: string, name: string, brokers?: string[], consumers?: number}} Destination
 * @typedef {{vhost: string, name: string, ready: number, publish_rate: number, deliver_rate: number}} BusyQueue
 * @typedef {{broker: string, node: string}} Place
 * @typedef {{producers: (Place & {rate: number})[], holders: (Place & {messages: number})[], consumers: (Place & {count: number, rate: number})[],
 *   paths: {nodes: string[], edges: string[]}[], missing: Missing[]}} Flow
 */

/**
 * @typedef {Record<"ready" | "unacknowledged" | "delayed" | "outboxed" | "in_transit" | "in_doubt", number>} Depth
 * @typedef {{tag: string, connection?: string, client?: string, user?: string, protocol?: string, selector?: string, prefetch: number,
 *   unacknowledged: number, active: boolean, stalled_since?: string}} Consumer
 * @typedef {Depth & {broker: string, declared: boolean, bytes: number, oldest?: string, publish_rate: number, deliver_rate: number,
 *   ack_rate: number, consumer_count: number, consumers: Consumer[], stream?: {records: number}}} Part
 * @typedef {{cause: string, broker?: string, text: string, advice?: string}} Cause
 * @typedef {{totals: Depth & {consumers: number}, parts: Part[], summary: string, causes: Cause[], missing: Missing[]}} Explanation
 */

/**
 * @typedef {{broker: string, id: string, published?: string, exchange: string, routing_key: string, redelivered: boolean,
 *   properties: Record<string, unknown> & {headers?: Record<string, unknown>}, payload: string, payload_encoding: string,
 *   payload_bytes: number, origin?: {queue: string, reason: string}}} Message
 * @typedef {{moved: number, left: number, note?: string, missing: Missing[]}} Moved
 */

/**
 * @typedef {{vhost: string, name: string, broker: string, durable: boolean, topics: string[], selector?: string, ready: number,
 *   unacknowledged: number, consumers: number}} Subscription
 * @typedef {{event: string, time: string, broker?: string, message?: string, queue?: string, detail?: string, brokers?: string[],
 *   targets?: string[], missing?: Missing[], lost?: number}} TraceEvent
 */

export {};

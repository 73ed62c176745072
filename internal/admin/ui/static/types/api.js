// What the management API answers, as far as the console reads it.

/** @template T @typedef {{items: T[], total_count: number, filtered_count: number, page: number}} Paged */
/** @typedef {Record<string, unknown>} Table */
/** @typedef {{rate: number}} Rate */
/** @typedef {Partial<Record<`${"publish" | "deliver_get" | "ack" | "publish_in" | "publish_out"}_details`, Rate>>} Traffic */

/**
 * @typedef {object} Overview
 * @property {string} product_version
 * @property {string} cluster_name
 * @property {Record<"queues" | "exchanges" | "consumers" | "connections", number>} object_totals
 * @property {{messages_ready: number, messages_unacknowledged: number}} queue_totals
 * @property {Traffic} message_stats
 * @property {{protocol: string, ip_address: string, port: number}[]} [listeners]
 */

/**
 * @typedef {{name: string, running: boolean, uptime?: number, mem_alarm?: boolean, disk_free_alarm?: boolean, cell_role?: string, cell_trouble?: string}
 *   & Partial<Record<"mem_used" | "mem_messages" | "mem_limit" | "disk_free" | "disk_free_limit" | "fd_used" | "fd_total", number>>} Node
 */

/**
 * @typedef {{vhost: string, name: string, type: string, durable: boolean, auto_delete: boolean, arguments: Table,
 *   policy?: string | null, message_stats?: Traffic}} Declared
 * @typedef {Declared & {internal: boolean}} Exchange
 * @typedef {Declared & {exclusive: boolean, consumers: number, messages_ready: number, messages_unacknowledged: number,
 *   operator_policy?: string | null, effective_policy_definition: Table}} Queue
 */

/**
 * @typedef {{vhost: string, source: string, destination: string, destination_type: string, routing_key: string,
 *   arguments: Table, properties_key: string}} Binding
 */

/**
 * @typedef {{name: string, vhost: string, user: string, protocol: string, state: string, connected_at: number, channels: number,
 *   peer_host: string, peer_port: number, timeout: number, ssl: boolean, ssl_protocol?: string, peer_cert_subject?: string,
 *   auth_mechanism?: string, user_provided_name?: string, client_properties?: Table,
 *   recv_oct_details?: Rate, send_oct_details?: Rate}} Connection
 * @typedef {{number: number, confirm: boolean, transactional: boolean, prefetch_count: number, consumer_count: number,
 *   messages_unacknowledged: number, message_stats?: Traffic}} Channel
 */

/**
 * @typedef {{partition: number, first_offset: number, next_offset: number, bytes: number}} Partition
 * @typedef {{vhost: string, name: string, messages: number, bytes: number, config: Table, effective_config: Table,
 *   partition_count: number, partitions: Partition[]}} Stream
 * @typedef {{vhost: string, name: string, protocol: string, state: string, lag: number, member_count: number,
 *   members: {id: string, client_id: string, host: string}[],
 *   offsets: {stream: string, partition: number, offset: number, next_offset: number, lag: number}[]}} Group
 */

/**
 * @typedef {{vhost: string, name: string, pattern: string, "apply-to": string, priority: number, definition: Table}} Policy
 * @typedef {{vhost: string, name: string, component: string, value: Table}} Parameter
 * @typedef {{vhost: string, last_error?: string, waiting?: string, rate: number, backlog: number, forwarded: number, exactly_once: boolean}} Carrier
 * @typedef {Carrier & {id: string, node: string, type: string, upstream: string, exchange?: string, queue?: string, status: string, error?: string}} Link
 * @typedef {Carrier & {name: string, state: string, reason?: string}} Shovel
 */

/**
 * @typedef {{name: string, tags: string[], password_hash: string}} User
 * @typedef {{user: string, vhost: string, configure: string, write: string, read: string}} Permission
 * @typedef {{name: string, description: string, tags: string[], default_queue_type: string, protected_from_deletion: boolean,
 *   messages_ready?: number, messages_unacknowledged?: number, message_stats?: Traffic}} VHost
 */

export {};

// Package federation runs federated exchanges, federated queues and shovels.
//
// To another site it is an ordinary AMQP 0-9-1 client, which does what RabbitMQ's
// plugins do, so the other end may be RabbitMQ. To this broker it is a client
// with no socket. What it runs follows from the catalog's parameters and from
// the policies of exchanges and queues.
package federation

import "errors"

// ErrNotFound says that there is no such link or shovel.
var ErrNotFound = errors.New("no such link or shovel")

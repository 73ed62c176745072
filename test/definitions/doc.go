// Package definitions tests RabbitMQ's definitions and rabbitmq.conf against a weft process.
package definitions

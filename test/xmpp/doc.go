// Package xmpp tests `weft serve` with XMPP clients: xmppo/go-xmpp, streams that are
// written by hand and read by encoding/xml, and with the tag interop go-sendxmpp.
package xmpp

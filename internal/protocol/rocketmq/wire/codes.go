package wire

import "bytes"

// Version is the number of RocketMQ 4.9.8, by which clients choose what they may ask.
const Version = 409

// Code is a request's kind, or a response's outcome.
type Code int32

// The requests of clients.
const (
	Send            Code = 10
	Pull            Code = 11
	QueryOffset     Code = 14
	UpdateOffset    Code = 15
	UpdateTopic     Code = 17
	SearchOffset    Code = 29
	MaxOffset       Code = 30
	MinOffset       Code = 31
	EarliestTime    Code = 32
	ViewMessage     Code = 33
	Heartbeat       Code = 34
	Unregister      Code = 35
	SendBack        Code = 36
	EndTransaction  Code = 37
	ListConsumers   Code = 38
	Lock            Code = 41
	Unlock          Code = 42
	CheckFilter     Code = 46
	Route           Code = 105
	ClusterInfo     Code = 106
	ListGroups      Code = 201
	TopicStats      Code = 202
	ListTopics      Code = 206
	DeleteGroup     Code = 207
	ConsumeStats    Code = 208
	DeleteTopic     Code = 215
	DeleteTopicName Code = 216
	SendShort       Code = 310 // Its fields are named by letters, as are those of the next and the last.
	SendBatch       Code = 320
	SendReply       Code = 324
	SendReplyShort  Code = 325
)

// The requests to clients.
const (
	CheckTransaction Code = 39
	MembersChanged   Code = 40
	PushReply        Code = 326
)

// The outcomes.
const (
	Success        Code = 0
	Failed         Code = 1
	Busy           Code = 2
	NotSupported   Code = 3
	IllegalMessage Code = 13
	Unavailable    Code = 14
	NoPermission   Code = 16
	NoTopic        Code = 17
	NothingNew     Code = 19
	PullAgain      Code = 20
	OffsetMoved    Code = 21
	NoOffset       Code = 22
	BadFilter      Code = 23
	NoSubscription Code = 24
	OldFilter      Code = 25
)

// The bits of a pull's sysFlag.
const (
	PullCommits = 1 << iota
	PullWaits
	PullSubscribes
	PullByClass
)

// The bits of a message's sysFlag.
const (
	Compressed = 1
	Prepared   = 4
	Committed  = 8
	RolledBack = 12

	bornOnIPv6   = 16
	storedOnIPv6 = 32
)

// Compression is how a body with the bit Compressed is packed.
type Compression int

// The kinds. Older clients leave it out, and mean Zlib.
const (
	Unstated Compression = iota
	LZ4
	Zstd
	Zlib
)

// CompressionOf reads a message's sysFlag.
func CompressionOf(sysFlag int64) Compression { return Compression(sysFlag >> 8 & 7) }

// The bits of a topic's permission.
const (
	Inherits = 1 << iota
	Writable
	Readable
)

// languages has the names that JSON headers use, by the numbers that binary ones do.
var languages = bytes.Fields([]byte("JAVA CPP DOTNET PYTHON DELPHI ERLANG RUBY OTHER HTTP GO PHP OMS RUST"))

const otherLanguage = 7

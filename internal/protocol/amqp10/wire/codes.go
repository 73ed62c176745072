package wire

// Code is a numeric descriptor.
type Code uint64

// The descriptors.
const (
	Unknown Code = 0

	CodeOpen        Code = 0x10
	CodeBegin       Code = 0x11
	CodeAttach      Code = 0x12
	CodeFlow        Code = 0x13
	CodeTransfer    Code = 0x14
	CodeDisposition Code = 0x15
	CodeDetach      Code = 0x16
	CodeEnd         Code = 0x17
	CodeClose       Code = 0x18
	CodeError       Code = 0x1d
	CodeSource      Code = 0x28
	CodeTarget      Code = 0x29

	CodeReceived Code = 0x23
	CodeAccepted Code = 0x24
	CodeRejected Code = 0x25
	CodeReleased Code = 0x26
	CodeModified Code = 0x27

	CodeCoordinator   Code = 0x30
	CodeDeclare       Code = 0x31
	CodeDischarge     Code = 0x32
	CodeDeclared      Code = 0x33
	CodeTransactional Code = 0x34

	CodeMechanisms Code = 0x40
	CodeInit       Code = 0x41
	CodeChallenge  Code = 0x42
	CodeResponse   Code = 0x43
	CodeOutcome    Code = 0x44

	CodeHeader              Code = 0x70
	CodeDeliveryAnnotations Code = 0x71
	CodeAnnotations         Code = 0x72
	CodeProperties          Code = 0x73
	CodeApplication         Code = 0x74
	CodeData                Code = 0x75
	CodeSequence            Code = 0x76
	CodeValue               Code = 0x77
	CodeFooter              Code = 0x78

	CodeNoLocal  Code = 0x468C_0000_0003
	CodeSelector Code = 0x468C_0000_0004
	// CodeStreamOffset stands for a descriptor of RabbitMQ's that has only a name.
	CodeStreamOffset Code = 0xFFFF_FFFF_0000_0001
)

var codesByName = map[string]Code{
	"amqp:open:list": CodeOpen, "amqp:begin:list": CodeBegin, "amqp:attach:list": CodeAttach, "amqp:flow:list": CodeFlow,
	"amqp:transfer:list": CodeTransfer, "amqp:disposition:list": CodeDisposition, "amqp:detach:list": CodeDetach,
	"amqp:end:list": CodeEnd, "amqp:close:list": CodeClose, "amqp:error:list": CodeError,
	"amqp:source:list": CodeSource, "amqp:target:list": CodeTarget,
	"amqp:received:list": CodeReceived, "amqp:accepted:list": CodeAccepted, "amqp:rejected:list": CodeRejected,
	"amqp:released:list": CodeReleased, "amqp:modified:list": CodeModified,
	"amqp:coordinator:list": CodeCoordinator, "amqp:declare:list": CodeDeclare, "amqp:discharge:list": CodeDischarge,
	"amqp:declared:list": CodeDeclared, "amqp:transactional-state:list": CodeTransactional,
	"amqp:sasl-mechanisms:list": CodeMechanisms, "amqp:sasl-init:list": CodeInit, "amqp:sasl-challenge:list": CodeChallenge,
	"amqp:sasl-response:list": CodeResponse, "amqp:sasl-outcome:list": CodeOutcome,
	"amqp:header:list": CodeHeader, "amqp:delivery-annotations:map": CodeDeliveryAnnotations,
	"amqp:message-annotations:map": CodeAnnotations, "amqp:properties:list": CodeProperties,
	"amqp:application-properties:map": CodeApplication, "amqp:data:binary": CodeData,
	"amqp:amqp-sequence:list": CodeSequence, "amqp:amqp-value:*": CodeValue, "amqp:footer:map": CodeFooter,
	"apache.org:no-local-filter:list": CodeNoLocal, "apache.org:selector-filter:string": CodeSelector,
	"rabbitmq:stream-offset-spec": CodeStreamOffset,
}

// The error conditions.
const (
	InternalError         Symbol = "amqp:internal-error"
	NotFound              Symbol = "amqp:not-found"
	UnauthorizedAccess    Symbol = "amqp:unauthorized-access"
	DecodeError           Symbol = "amqp:decode-error"
	ResourceLimitExceeded Symbol = "amqp:resource-limit-exceeded"
	NotAllowed            Symbol = "amqp:not-allowed"
	InvalidField          Symbol = "amqp:invalid-field"
	NotImplemented        Symbol = "amqp:not-implemented"
	ResourceLocked        Symbol = "amqp:resource-locked"
	PreconditionFailed    Symbol = "amqp:precondition-failed"
	ResourceDeleted       Symbol = "amqp:resource-deleted"
	IllegalState          Symbol = "amqp:illegal-state"
	FrameSizeTooSmall     Symbol = "amqp:frame-size-too-small"
	ConnectionForced      Symbol = "amqp:connection:forced"
	FramingError          Symbol = "amqp:connection:framing-error"
	HandleInUse           Symbol = "amqp:session:handle-in-use"
	UnattachedHandle      Symbol = "amqp:session:unattached-handle"
	MessageSizeExceeded   Symbol = "amqp:link:message-size-exceeded"
	UnknownTransaction    Symbol = "amqp:transaction:unknown-id"
	TransactionRollback   Symbol = "amqp:transaction:rollback"
)

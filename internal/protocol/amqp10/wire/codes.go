package wire

// Code is a numeric descriptor.
type Code uint64

// The descriptors.
const (
	Unknown Code = 0

	CodeOpen, CodeBegin, CodeAttach, CodeFlow, CodeTransfer Code = 0x10, 0x11, 0x12, 0x13, 0x14
	CodeDisposition, CodeDetach, CodeEnd, CodeClose         Code = 0x15, 0x16, 0x17, 0x18
	CodeError, CodeSource, CodeTarget                       Code = 0x1d, 0x28, 0x29

	CodeReceived, CodeAccepted, CodeRejected, CodeReleased, CodeModified Code = 0x23, 0x24, 0x25, 0x26, 0x27

	CodeCoordinator, CodeDeclare, CodeDischarge, CodeDeclared, CodeTransactional Code = 0x30, 0x31, 0x32, 0x33, 0x34

	CodeMechanisms, CodeInit, CodeChallenge, CodeResponse, CodeOutcome Code = 0x40, 0x41, 0x42, 0x43, 0x44

	CodeHeader, CodeDeliveryAnnotations, CodeAnnotations, CodeProperties Code = 0x70, 0x71, 0x72, 0x73
	CodeApplication, CodeData, CodeSequence, CodeValue, CodeFooter       Code = 0x74, 0x75, 0x76, 0x77, 0x78

	CodeNoLocal, CodeSelector Code = 0x468C_0000_0003, 0x468C_0000_0004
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

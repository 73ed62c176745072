// Code generated from gen/methods.txt by go generate. DO NOT EDIT.

package wire

import (
	"encoding/binary"

	"github.com/weftmq/weft/internal/message"
)

// The class ids.
const (
	ClassConnection uint16 = 10
	ClassChannel    uint16 = 20
	ClassAccess     uint16 = 30
	ClassExchange   uint16 = 40
	ClassQueue      uint16 = 50
	ClassBasic      uint16 = 60
	ClassConfirm    uint16 = 85
	ClassTx         uint16 = 90
)

// The method ids.
const (
	IDConnectionStart          MethodID = 10<<16 | 10
	IDConnectionStartOk        MethodID = 10<<16 | 11
	IDConnectionSecure         MethodID = 10<<16 | 20
	IDConnectionSecureOk       MethodID = 10<<16 | 21
	IDConnectionTune           MethodID = 10<<16 | 30
	IDConnectionTuneOk         MethodID = 10<<16 | 31
	IDConnectionOpen           MethodID = 10<<16 | 40
	IDConnectionOpenOk         MethodID = 10<<16 | 41
	IDConnectionClose          MethodID = 10<<16 | 50
	IDConnectionCloseOk        MethodID = 10<<16 | 51
	IDConnectionBlocked        MethodID = 10<<16 | 60
	IDConnectionUnblocked      MethodID = 10<<16 | 61
	IDConnectionUpdateSecret   MethodID = 10<<16 | 70
	IDConnectionUpdateSecretOk MethodID = 10<<16 | 71
	IDChannelOpen              MethodID = 20<<16 | 10
	IDChannelOpenOk            MethodID = 20<<16 | 11
	IDChannelFlow              MethodID = 20<<16 | 20
	IDChannelFlowOk            MethodID = 20<<16 | 21
	IDChannelClose             MethodID = 20<<16 | 40
	IDChannelCloseOk           MethodID = 20<<16 | 41
	IDAccessRequest            MethodID = 30<<16 | 10
	IDAccessRequestOk          MethodID = 30<<16 | 11
	IDExchangeDeclare          MethodID = 40<<16 | 10
	IDExchangeDeclareOk        MethodID = 40<<16 | 11
	IDExchangeDelete           MethodID = 40<<16 | 20
	IDExchangeDeleteOk         MethodID = 40<<16 | 21
	IDExchangeBind             MethodID = 40<<16 | 30
	IDExchangeBindOk           MethodID = 40<<16 | 31
	IDExchangeUnbind           MethodID = 40<<16 | 40
	IDExchangeUnbindOk         MethodID = 40<<16 | 51
	IDQueueDeclare             MethodID = 50<<16 | 10
	IDQueueDeclareOk           MethodID = 50<<16 | 11
	IDQueueBind                MethodID = 50<<16 | 20
	IDQueueBindOk              MethodID = 50<<16 | 21
	IDQueuePurge               MethodID = 50<<16 | 30
	IDQueuePurgeOk             MethodID = 50<<16 | 31
	IDQueueDelete              MethodID = 50<<16 | 40
	IDQueueDeleteOk            MethodID = 50<<16 | 41
	IDQueueUnbind              MethodID = 50<<16 | 50
	IDQueueUnbindOk            MethodID = 50<<16 | 51
	IDBasicQos                 MethodID = 60<<16 | 10
	IDBasicQosOk               MethodID = 60<<16 | 11
	IDBasicConsume             MethodID = 60<<16 | 20
	IDBasicConsumeOk           MethodID = 60<<16 | 21
	IDBasicCancel              MethodID = 60<<16 | 30
	IDBasicCancelOk            MethodID = 60<<16 | 31
	IDBasicPublish             MethodID = 60<<16 | 40
	IDBasicReturn              MethodID = 60<<16 | 50
	IDBasicDeliver             MethodID = 60<<16 | 60
	IDBasicGet                 MethodID = 60<<16 | 70
	IDBasicGetOk               MethodID = 60<<16 | 71
	IDBasicGetEmpty            MethodID = 60<<16 | 72
	IDBasicAck                 MethodID = 60<<16 | 80
	IDBasicReject              MethodID = 60<<16 | 90
	IDBasicRecoverAsync        MethodID = 60<<16 | 100
	IDBasicRecover             MethodID = 60<<16 | 110
	IDBasicRecoverOk           MethodID = 60<<16 | 111
	IDBasicNack                MethodID = 60<<16 | 120
	IDConfirmSelect            MethodID = 85<<16 | 10
	IDConfirmSelectOk          MethodID = 85<<16 | 11
	IDTxSelect                 MethodID = 90<<16 | 10
	IDTxSelectOk               MethodID = 90<<16 | 11
	IDTxCommit                 MethodID = 90<<16 | 20
	IDTxCommitOk               MethodID = 90<<16 | 21
	IDTxRollback               MethodID = 90<<16 | 30
	IDTxRollbackOk             MethodID = 90<<16 | 31
)

func newMethod(id MethodID) Method {
	switch id {
	case IDConnectionStart:
		return new(ConnectionStart)
	case IDConnectionStartOk:
		return new(ConnectionStartOk)
	case IDConnectionSecure:
		return new(ConnectionSecure)
	case IDConnectionSecureOk:
		return new(ConnectionSecureOk)
	case IDConnectionTune:
		return new(ConnectionTune)
	case IDConnectionTuneOk:
		return new(ConnectionTuneOk)
	case IDConnectionOpen:
		return new(ConnectionOpen)
	case IDConnectionOpenOk:
		return new(ConnectionOpenOk)
	case IDConnectionClose:
		return new(ConnectionClose)
	case IDConnectionCloseOk:
		return new(ConnectionCloseOk)
	case IDConnectionBlocked:
		return new(ConnectionBlocked)
	case IDConnectionUnblocked:
		return new(ConnectionUnblocked)
	case IDConnectionUpdateSecret:
		return new(ConnectionUpdateSecret)
	case IDConnectionUpdateSecretOk:
		return new(ConnectionUpdateSecretOk)
	case IDChannelOpen:
		return new(ChannelOpen)
	case IDChannelOpenOk:
		return new(ChannelOpenOk)
	case IDChannelFlow:
		return new(ChannelFlow)
	case IDChannelFlowOk:
		return new(ChannelFlowOk)
	case IDChannelClose:
		return new(ChannelClose)
	case IDChannelCloseOk:
		return new(ChannelCloseOk)
	case IDAccessRequest:
		return new(AccessRequest)
	case IDAccessRequestOk:
		return new(AccessRequestOk)
	case IDExchangeDeclare:
		return new(ExchangeDeclare)
	case IDExchangeDeclareOk:
		return new(ExchangeDeclareOk)
	case IDExchangeDelete:
		return new(ExchangeDelete)
	case IDExchangeDeleteOk:
		return new(ExchangeDeleteOk)
	case IDExchangeBind:
		return new(ExchangeBind)
	case IDExchangeBindOk:
		return new(ExchangeBindOk)
	case IDExchangeUnbind:
		return new(ExchangeUnbind)
	case IDExchangeUnbindOk:
		return new(ExchangeUnbindOk)
	case IDQueueDeclare:
		return new(QueueDeclare)
	case IDQueueDeclareOk:
		return new(QueueDeclareOk)
	case IDQueueBind:
		return new(QueueBind)
	case IDQueueBindOk:
		return new(QueueBindOk)
	case IDQueuePurge:
		return new(QueuePurge)
	case IDQueuePurgeOk:
		return new(QueuePurgeOk)
	case IDQueueDelete:
		return new(QueueDelete)
	case IDQueueDeleteOk:
		return new(QueueDeleteOk)
	case IDQueueUnbind:
		return new(QueueUnbind)
	case IDQueueUnbindOk:
		return new(QueueUnbindOk)
	case IDBasicQos:
		return new(BasicQos)
	case IDBasicQosOk:
		return new(BasicQosOk)
	case IDBasicConsume:
		return new(BasicConsume)
	case IDBasicConsumeOk:
		return new(BasicConsumeOk)
	case IDBasicCancel:
		return new(BasicCancel)
	case IDBasicCancelOk:
		return new(BasicCancelOk)
	case IDBasicPublish:
		return new(BasicPublish)
	case IDBasicReturn:
		return new(BasicReturn)
	case IDBasicDeliver:
		return new(BasicDeliver)
	case IDBasicGet:
		return new(BasicGet)
	case IDBasicGetOk:
		return new(BasicGetOk)
	case IDBasicGetEmpty:
		return new(BasicGetEmpty)
	case IDBasicAck:
		return new(BasicAck)
	case IDBasicReject:
		return new(BasicReject)
	case IDBasicRecoverAsync:
		return new(BasicRecoverAsync)
	case IDBasicRecover:
		return new(BasicRecover)
	case IDBasicRecoverOk:
		return new(BasicRecoverOk)
	case IDBasicNack:
		return new(BasicNack)
	case IDConfirmSelect:
		return new(ConfirmSelect)
	case IDConfirmSelectOk:
		return new(ConfirmSelectOk)
	case IDTxSelect:
		return new(TxSelect)
	case IDTxSelectOk:
		return new(TxSelectOk)
	case IDTxCommit:
		return new(TxCommit)
	case IDTxCommitOk:
		return new(TxCommitOk)
	case IDTxRollback:
		return new(TxRollback)
	case IDTxRollbackOk:
		return new(TxRollbackOk)
	}
	return nil
}

func methodName(id MethodID) string {
	switch id {
	case IDConnectionStart:
		return "connection.start"
	case IDConnectionStartOk:
		return "connection.start-ok"
	case IDConnectionSecure:
		return "connection.secure"
	case IDConnectionSecureOk:
		return "connection.secure-ok"
	case IDConnectionTune:
		return "connection.tune"
	case IDConnectionTuneOk:
		return "connection.tune-ok"
	case IDConnectionOpen:
		return "connection.open"
	case IDConnectionOpenOk:
		return "connection.open-ok"
	case IDConnectionClose:
		return "connection.close"
	case IDConnectionCloseOk:
		return "connection.close-ok"
	case IDConnectionBlocked:
		return "connection.blocked"
	case IDConnectionUnblocked:
		return "connection.unblocked"
	case IDConnectionUpdateSecret:
		return "connection.update-secret"
	case IDConnectionUpdateSecretOk:
		return "connection.update-secret-ok"
	case IDChannelOpen:
		return "channel.open"
	case IDChannelOpenOk:
		return "channel.open-ok"
	case IDChannelFlow:
		return "channel.flow"
	case IDChannelFlowOk:
		return "channel.flow-ok"
	case IDChannelClose:
		return "channel.close"
	case IDChannelCloseOk:
		return "channel.close-ok"
	case IDAccessRequest:
		return "access.request"
	case IDAccessRequestOk:
		return "access.request-ok"
	case IDExchangeDeclare:
		return "exchange.declare"
	case IDExchangeDeclareOk:
		return "exchange.declare-ok"
	case IDExchangeDelete:
		return "exchange.delete"
	case IDExchangeDeleteOk:
		return "exchange.delete-ok"
	case IDExchangeBind:
		return "exchange.bind"
	case IDExchangeBindOk:
		return "exchange.bind-ok"
	case IDExchangeUnbind:
		return "exchange.unbind"
	case IDExchangeUnbindOk:
		return "exchange.unbind-ok"
	case IDQueueDeclare:
		return "queue.declare"
	case IDQueueDeclareOk:
		return "queue.declare-ok"
	case IDQueueBind:
		return "queue.bind"
	case IDQueueBindOk:
		return "queue.bind-ok"
	case IDQueuePurge:
		return "queue.purge"
	case IDQueuePurgeOk:
		return "queue.purge-ok"
	case IDQueueDelete:
		return "queue.delete"
	case IDQueueDeleteOk:
		return "queue.delete-ok"
	case IDQueueUnbind:
		return "queue.unbind"
	case IDQueueUnbindOk:
		return "queue.unbind-ok"
	case IDBasicQos:
		return "basic.qos"
	case IDBasicQosOk:
		return "basic.qos-ok"
	case IDBasicConsume:
		return "basic.consume"
	case IDBasicConsumeOk:
		return "basic.consume-ok"
	case IDBasicCancel:
		return "basic.cancel"
	case IDBasicCancelOk:
		return "basic.cancel-ok"
	case IDBasicPublish:
		return "basic.publish"
	case IDBasicReturn:
		return "basic.return"
	case IDBasicDeliver:
		return "basic.deliver"
	case IDBasicGet:
		return "basic.get"
	case IDBasicGetOk:
		return "basic.get-ok"
	case IDBasicGetEmpty:
		return "basic.get-empty"
	case IDBasicAck:
		return "basic.ack"
	case IDBasicReject:
		return "basic.reject"
	case IDBasicRecoverAsync:
		return "basic.recover-async"
	case IDBasicRecover:
		return "basic.recover"
	case IDBasicRecoverOk:
		return "basic.recover-ok"
	case IDBasicNack:
		return "basic.nack"
	case IDConfirmSelect:
		return "confirm.select"
	case IDConfirmSelectOk:
		return "confirm.select-ok"
	case IDTxSelect:
		return "tx.select"
	case IDTxSelectOk:
		return "tx.select-ok"
	case IDTxCommit:
		return "tx.commit"
	case IDTxCommitOk:
		return "tx.commit-ok"
	case IDTxRollback:
		return "tx.rollback"
	case IDTxRollbackOk:
		return "tx.rollback-ok"
	}
	return ""
}

// ConnectionStart is the method connection.start.
type ConnectionStart struct {
	VersionMajor     uint8
	VersionMinor     uint8
	ServerProperties message.Table
	Mechanisms       string
	Locales          string
}

// ID returns IDConnectionStart.
func (*ConnectionStart) ID() MethodID { return IDConnectionStart }

func (m *ConnectionStart) appendArguments(dst []byte) []byte {
	dst = append(dst, m.VersionMajor)
	dst = append(dst, m.VersionMinor)
	dst = AppendTable(dst, m.ServerProperties)
	dst = appendLongString(dst, m.Mechanisms)
	dst = appendLongString(dst, m.Locales)
	return dst
}

func (m *ConnectionStart) readArguments(r *reader) {
	m.VersionMajor = r.octet()
	m.VersionMinor = r.octet()
	m.ServerProperties = r.table()
	m.Mechanisms = string(r.longString())
	m.Locales = string(r.longString())
}

// ConnectionStartOk is the method connection.start-ok.
type ConnectionStartOk struct {
	ClientProperties message.Table
	Mechanism        string
	Response         string
	Locale           string
}

// ID returns IDConnectionStartOk.
func (*ConnectionStartOk) ID() MethodID { return IDConnectionStartOk }

func (m *ConnectionStartOk) appendArguments(dst []byte) []byte {
	dst = AppendTable(dst, m.ClientProperties)
	dst = appendShortString(dst, m.Mechanism)
	dst = appendLongString(dst, m.Response)
	dst = appendShortString(dst, m.Locale)
	return dst
}

func (m *ConnectionStartOk) readArguments(r *reader) {
	m.ClientProperties = r.table()
	m.Mechanism = string(r.shortString())
	m.Response = string(r.longString())
	m.Locale = string(r.shortString())
}

// ConnectionSecure is the method connection.secure.
type ConnectionSecure struct {
	Challenge string
}

// ID returns IDConnectionSecure.
func (*ConnectionSecure) ID() MethodID { return IDConnectionSecure }

func (m *ConnectionSecure) appendArguments(dst []byte) []byte {
	dst = appendLongString(dst, m.Challenge)
	return dst
}

func (m *ConnectionSecure) readArguments(r *reader) {
	m.Challenge = string(r.longString())
}

// ConnectionSecureOk is the method connection.secure-ok.
type ConnectionSecureOk struct {
	Response string
}

// ID returns IDConnectionSecureOk.
func (*ConnectionSecureOk) ID() MethodID { return IDConnectionSecureOk }

func (m *ConnectionSecureOk) appendArguments(dst []byte) []byte {
	dst = appendLongString(dst, m.Response)
	return dst
}

func (m *ConnectionSecureOk) readArguments(r *reader) {
	m.Response = string(r.longString())
}

// ConnectionTune is the method connection.tune.
type ConnectionTune struct {
	ChannelMax uint16
	FrameMax   uint32
	Heartbeat  uint16
}

// ID returns IDConnectionTune.
func (*ConnectionTune) ID() MethodID { return IDConnectionTune }

func (m *ConnectionTune) appendArguments(dst []byte) []byte {
	dst = binary.BigEndian.AppendUint16(dst, m.ChannelMax)
	dst = binary.BigEndian.AppendUint32(dst, m.FrameMax)
	dst = binary.BigEndian.AppendUint16(dst, m.Heartbeat)
	return dst
}

func (m *ConnectionTune) readArguments(r *reader) {
	m.ChannelMax = r.short()
	m.FrameMax = r.long()
	m.Heartbeat = r.short()
}

// ConnectionTuneOk is the method connection.tune-ok.
type ConnectionTuneOk struct {
	ChannelMax uint16
	FrameMax   uint32
	Heartbeat  uint16
}

// ID returns IDConnectionTuneOk.
func (*ConnectionTuneOk) ID() MethodID { return IDConnectionTuneOk }

func (m *ConnectionTuneOk) appendArguments(dst []byte) []byte {
	dst = binary.BigEndian.AppendUint16(dst, m.ChannelMax)
	dst = binary.BigEndian.AppendUint32(dst, m.FrameMax)
	dst = binary.BigEndian.AppendUint16(dst, m.Heartbeat)
	return dst
}

func (m *ConnectionTuneOk) readArguments(r *reader) {
	m.ChannelMax = r.short()
	m.FrameMax = r.long()
	m.Heartbeat = r.short()
}

// ConnectionOpen is the method connection.open.
type ConnectionOpen struct {
	VirtualHost string
}

// ID returns IDConnectionOpen.
func (*ConnectionOpen) ID() MethodID { return IDConnectionOpen }

func (m *ConnectionOpen) appendArguments(dst []byte) []byte {
	dst = appendShortString(dst, m.VirtualHost)
	dst = append(dst, 0)
	dst = append(dst, 0)
	return dst
}

func (m *ConnectionOpen) readArguments(r *reader) {
	m.VirtualHost = string(r.shortString())
	_ = string(r.shortString())
	_ = r.octet()
}

// ConnectionOpenOk is the method connection.open-ok.
type ConnectionOpenOk struct{}

// ID returns IDConnectionOpenOk.
func (*ConnectionOpenOk) ID() MethodID { return IDConnectionOpenOk }

func (m *ConnectionOpenOk) appendArguments(dst []byte) []byte {
	dst = append(dst, 0)
	return dst
}

func (m *ConnectionOpenOk) readArguments(r *reader) {
	_ = string(r.shortString())
}

// ConnectionClose is the method connection.close.
type ConnectionClose struct {
	ReplyCode ReplyCode
	ReplyText string
	Cause     MethodID
}

// ID returns IDConnectionClose.
func (*ConnectionClose) ID() MethodID { return IDConnectionClose }

func (m *ConnectionClose) appendArguments(dst []byte) []byte {
	dst = binary.BigEndian.AppendUint16(dst, uint16(m.ReplyCode))
	dst = appendShortString(dst, m.ReplyText)
	dst = binary.BigEndian.AppendUint32(dst, uint32(m.Cause))
	return dst
}

func (m *ConnectionClose) readArguments(r *reader) {
	m.ReplyCode = ReplyCode(r.short())
	m.ReplyText = string(r.shortString())
	m.Cause = MethodID(r.long())
}

// ConnectionCloseOk is the method connection.close-ok.
type ConnectionCloseOk struct{}

// ID returns IDConnectionCloseOk.
func (*ConnectionCloseOk) ID() MethodID { return IDConnectionCloseOk }

func (m *ConnectionCloseOk) appendArguments(dst []byte) []byte {
	return dst
}

func (m *ConnectionCloseOk) readArguments(r *reader) {
}

// ConnectionBlocked is the method connection.blocked.
type ConnectionBlocked struct {
	Reason string
}

// ID returns IDConnectionBlocked.
func (*ConnectionBlocked) ID() MethodID { return IDConnectionBlocked }

func (m *ConnectionBlocked) appendArguments(dst []byte) []byte {
	dst = appendShortString(dst, m.Reason)
	return dst
}

func (m *ConnectionBlocked) readArguments(r *reader) {
	m.Reason = string(r.shortString())
}

// ConnectionUnblocked is the method connection.unblocked.
type ConnectionUnblocked struct{}

// ID returns IDConnectionUnblocked.
func (*ConnectionUnblocked) ID() MethodID { return IDConnectionUnblocked }

func (m *ConnectionUnblocked) appendArguments(dst []byte) []byte {
	return dst
}

func (m *ConnectionUnblocked) readArguments(r *reader) {
}

// ConnectionUpdateSecret is the method connection.update-secret.
type ConnectionUpdateSecret struct {
	NewSecret string
	Reason    string
}

// ID returns IDConnectionUpdateSecret.
func (*ConnectionUpdateSecret) ID() MethodID { return IDConnectionUpdateSecret }

func (m *ConnectionUpdateSecret) appendArguments(dst []byte) []byte {
	dst = appendLongString(dst, m.NewSecret)
	dst = appendShortString(dst, m.Reason)
	return dst
}

func (m *ConnectionUpdateSecret) readArguments(r *reader) {
	m.NewSecret = string(r.longString())
	m.Reason = string(r.shortString())
}

// ConnectionUpdateSecretOk is the method connection.update-secret-ok.
type ConnectionUpdateSecretOk struct{}

// ID returns IDConnectionUpdateSecretOk.
func (*ConnectionUpdateSecretOk) ID() MethodID { return IDConnectionUpdateSecretOk }

func (m *ConnectionUpdateSecretOk) appendArguments(dst []byte) []byte {
	return dst
}

func (m *ConnectionUpdateSecretOk) readArguments(r *reader) {
}

// ChannelOpen is the method channel.open.
type ChannelOpen struct{}

// ID returns IDChannelOpen.
func (*ChannelOpen) ID() MethodID { return IDChannelOpen }

func (m *ChannelOpen) appendArguments(dst []byte) []byte {
	dst = append(dst, 0)
	return dst
}

func (m *ChannelOpen) readArguments(r *reader) {
	_ = string(r.shortString())
}

// ChannelOpenOk is the method channel.open-ok.
type ChannelOpenOk struct{}

// ID returns IDChannelOpenOk.
func (*ChannelOpenOk) ID() MethodID { return IDChannelOpenOk }

func (m *ChannelOpenOk) appendArguments(dst []byte) []byte {
	dst = append(dst, 0, 0, 0, 0)
	return dst
}

func (m *ChannelOpenOk) readArguments(r *reader) {
	_ = string(r.longString())
}

// ChannelFlow is the method channel.flow.
type ChannelFlow struct {
	Active bool
}

// ID returns IDChannelFlow.
func (*ChannelFlow) ID() MethodID { return IDChannelFlow }

func (m *ChannelFlow) appendArguments(dst []byte) []byte {
	dst = append(dst, bit(m.Active, 0))
	return dst
}

func (m *ChannelFlow) readArguments(r *reader) {
	bits := r.octet()
	m.Active = bits&1 != 0
}

// ChannelFlowOk is the method channel.flow-ok.
type ChannelFlowOk struct {
	Active bool
}

// ID returns IDChannelFlowOk.
func (*ChannelFlowOk) ID() MethodID { return IDChannelFlowOk }

func (m *ChannelFlowOk) appendArguments(dst []byte) []byte {
	dst = append(dst, bit(m.Active, 0))
	return dst
}

func (m *ChannelFlowOk) readArguments(r *reader) {
	bits := r.octet()
	m.Active = bits&1 != 0
}

// ChannelClose is the method channel.close.
type ChannelClose struct {
	ReplyCode ReplyCode
	ReplyText string
	Cause     MethodID
}

// ID returns IDChannelClose.
func (*ChannelClose) ID() MethodID { return IDChannelClose }

func (m *ChannelClose) appendArguments(dst []byte) []byte {
	dst = binary.BigEndian.AppendUint16(dst, uint16(m.ReplyCode))
	dst = appendShortString(dst, m.ReplyText)
	dst = binary.BigEndian.AppendUint32(dst, uint32(m.Cause))
	return dst
}

func (m *ChannelClose) readArguments(r *reader) {
	m.ReplyCode = ReplyCode(r.short())
	m.ReplyText = string(r.shortString())
	m.Cause = MethodID(r.long())
}

// ChannelCloseOk is the method channel.close-ok.
type ChannelCloseOk struct{}

// ID returns IDChannelCloseOk.
func (*ChannelCloseOk) ID() MethodID { return IDChannelCloseOk }

func (m *ChannelCloseOk) appendArguments(dst []byte) []byte {
	return dst
}

func (m *ChannelCloseOk) readArguments(r *reader) {
}

// AccessRequest is the method access.request.
type AccessRequest struct {
	Realm     string
	Exclusive bool
	Passive   bool
	Active    bool
	Write     bool
	Read      bool
}

// ID returns IDAccessRequest.
func (*AccessRequest) ID() MethodID { return IDAccessRequest }

func (m *AccessRequest) appendArguments(dst []byte) []byte {
	dst = appendShortString(dst, m.Realm)
	dst = append(dst, bit(m.Exclusive, 0)|bit(m.Passive, 1)|bit(m.Active, 2)|bit(m.Write, 3)|bit(m.Read, 4))
	return dst
}

func (m *AccessRequest) readArguments(r *reader) {
	m.Realm = string(r.shortString())
	bits := r.octet()
	m.Exclusive = bits&1 != 0
	m.Passive = bits&2 != 0
	m.Active = bits&4 != 0
	m.Write = bits&8 != 0
	m.Read = bits&16 != 0
}

// AccessRequestOk is the method access.request-ok.
type AccessRequestOk struct {
	Ticket uint16
}

// ID returns IDAccessRequestOk.
func (*AccessRequestOk) ID() MethodID { return IDAccessRequestOk }

func (m *AccessRequestOk) appendArguments(dst []byte) []byte {
	dst = binary.BigEndian.AppendUint16(dst, m.Ticket)
	return dst
}

func (m *AccessRequestOk) readArguments(r *reader) {
	m.Ticket = r.short()
}

// ExchangeDeclare is the method exchange.declare.
type ExchangeDeclare struct {
	Exchange   string
	Type       string
	Passive    bool
	Durable    bool
	AutoDelete bool
	Internal   bool
	NoWait     bool
	Arguments  message.Table
}

// ID returns IDExchangeDeclare.
func (*ExchangeDeclare) ID() MethodID { return IDExchangeDeclare }

func (m *ExchangeDeclare) appendArguments(dst []byte) []byte {
	dst = append(dst, 0, 0)
	dst = appendShortString(dst, m.Exchange)
	dst = appendShortString(dst, m.Type)
	dst = append(dst, bit(m.Passive, 0)|bit(m.Durable, 1)|bit(m.AutoDelete, 2)|bit(m.Internal, 3)|bit(m.NoWait, 4))
	dst = AppendTable(dst, m.Arguments)
	return dst
}

func (m *ExchangeDeclare) readArguments(r *reader) {
	_ = r.short()
	m.Exchange = string(r.shortString())
	m.Type = string(r.shortString())
	bits := r.octet()
	m.Passive = bits&1 != 0
	m.Durable = bits&2 != 0
	m.AutoDelete = bits&4 != 0
	m.Internal = bits&8 != 0
	m.NoWait = bits&16 != 0
	m.Arguments = r.table()
}

// ExchangeDeclareOk is the method exchange.declare-ok.
type ExchangeDeclareOk struct{}

// ID returns IDExchangeDeclareOk.
func (*ExchangeDeclareOk) ID() MethodID { return IDExchangeDeclareOk }

func (m *ExchangeDeclareOk) appendArguments(dst []byte) []byte {
	return dst
}

func (m *ExchangeDeclareOk) readArguments(r *reader) {
}

// ExchangeDelete is the method exchange.delete.
type ExchangeDelete struct {
	Exchange string
	IfUnused bool
	NoWait   bool
}

// ID returns IDExchangeDelete.
func (*ExchangeDelete) ID() MethodID { return IDExchangeDelete }

func (m *ExchangeDelete) appendArguments(dst []byte) []byte {
	dst = append(dst, 0, 0)
	dst = appendShortString(dst, m.Exchange)
	dst = append(dst, bit(m.IfUnused, 0)|bit(m.NoWait, 1))
	return dst
}

func (m *ExchangeDelete) readArguments(r *reader) {
	_ = r.short()
	m.Exchange = string(r.shortString())
	bits := r.octet()
	m.IfUnused = bits&1 != 0
	m.NoWait = bits&2 != 0
}

// ExchangeDeleteOk is the method exchange.delete-ok.
type ExchangeDeleteOk struct{}

// ID returns IDExchangeDeleteOk.
func (*ExchangeDeleteOk) ID() MethodID { return IDExchangeDeleteOk }

func (m *ExchangeDeleteOk) appendArguments(dst []byte) []byte {
	return dst
}

func (m *ExchangeDeleteOk) readArguments(r *reader) {
}

// ExchangeBind is the method exchange.bind.
type ExchangeBind struct {
	Destination string
	Source      string
	RoutingKey  string
	NoWait      bool
	Arguments   message.Table
}

// ID returns IDExchangeBind.
func (*ExchangeBind) ID() MethodID { return IDExchangeBind }

func (m *ExchangeBind) appendArguments(dst []byte) []byte {
	dst = append(dst, 0, 0)
	dst = appendShortString(dst, m.Destination)
	dst = appendShortString(dst, m.Source)
	dst = appendShortString(dst, m.RoutingKey)
	dst = append(dst, bit(m.NoWait, 0))
	dst = AppendTable(dst, m.Arguments)
	return dst
}

func (m *ExchangeBind) readArguments(r *reader) {
	_ = r.short()
	m.Destination = string(r.shortString())
	m.Source = string(r.shortString())
	m.RoutingKey = string(r.shortString())
	bits := r.octet()
	m.NoWait = bits&1 != 0
	m.Arguments = r.table()
}

// ExchangeBindOk is the method exchange.bind-ok.
type ExchangeBindOk struct{}

// ID returns IDExchangeBindOk.
func (*ExchangeBindOk) ID() MethodID { return IDExchangeBindOk }

func (m *ExchangeBindOk) appendArguments(dst []byte) []byte {
	return dst
}

func (m *ExchangeBindOk) readArguments(r *reader) {
}

// ExchangeUnbind is the method exchange.unbind.
type ExchangeUnbind struct {
	Destination string
	Source      string
	RoutingKey  string
	NoWait      bool
	Arguments   message.Table
}

// ID returns IDExchangeUnbind.
func (*ExchangeUnbind) ID() MethodID { return IDExchangeUnbind }

func (m *ExchangeUnbind) appendArguments(dst []byte) []byte {
	dst = append(dst, 0, 0)
	dst = appendShortString(dst, m.Destination)
	dst = appendShortString(dst, m.Source)
	dst = appendShortString(dst, m.RoutingKey)
	dst = append(dst, bit(m.NoWait, 0))
	dst = AppendTable(dst, m.Arguments)
	return dst
}

func (m *ExchangeUnbind) readArguments(r *reader) {
	_ = r.short()
	m.Destination = string(r.shortString())
	m.Source = string(r.shortString())
	m.RoutingKey = string(r.shortString())
	bits := r.octet()
	m.NoWait = bits&1 != 0
	m.Arguments = r.table()
}

// ExchangeUnbindOk is the method exchange.unbind-ok.
type ExchangeUnbindOk struct{}

// ID returns IDExchangeUnbindOk.
func (*ExchangeUnbindOk) ID() MethodID { return IDExchangeUnbindOk }

func (m *ExchangeUnbindOk) appendArguments(dst []byte) []byte {
	return dst
}

func (m *ExchangeUnbindOk) readArguments(r *reader) {
}

// QueueDeclare is the method queue.declare.
type QueueDeclare struct {
	Queue      string
	Passive    bool
	Durable    bool
	Exclusive  bool
	AutoDelete bool
	NoWait     bool
	Arguments  message.Table
}

// ID returns IDQueueDeclare.
func (*QueueDeclare) ID() MethodID { return IDQueueDeclare }

func (m *QueueDeclare) appendArguments(dst []byte) []byte {
	dst = append(dst, 0, 0)
	dst = appendShortString(dst, m.Queue)
	dst = append(dst, bit(m.Passive, 0)|bit(m.Durable, 1)|bit(m.Exclusive, 2)|bit(m.AutoDelete, 3)|bit(m.NoWait, 4))
	dst = AppendTable(dst, m.Arguments)
	return dst
}

func (m *QueueDeclare) readArguments(r *reader) {
	_ = r.short()
	m.Queue = string(r.shortString())
	bits := r.octet()
	m.Passive = bits&1 != 0
	m.Durable = bits&2 != 0
	m.Exclusive = bits&4 != 0
	m.AutoDelete = bits&8 != 0
	m.NoWait = bits&16 != 0
	m.Arguments = r.table()
}

// QueueDeclareOk is the method queue.declare-ok.
type QueueDeclareOk struct {
	Queue         string
	MessageCount  uint32
	ConsumerCount uint32
}

// ID returns IDQueueDeclareOk.
func (*QueueDeclareOk) ID() MethodID { return IDQueueDeclareOk }

func (m *QueueDeclareOk) appendArguments(dst []byte) []byte {
	dst = appendShortString(dst, m.Queue)
	dst = binary.BigEndian.AppendUint32(dst, m.MessageCount)
	dst = binary.BigEndian.AppendUint32(dst, m.ConsumerCount)
	return dst
}

func (m *QueueDeclareOk) readArguments(r *reader) {
	m.Queue = string(r.shortString())
	m.MessageCount = r.long()
	m.ConsumerCount = r.long()
}

// QueueBind is the method queue.bind.
type QueueBind struct {
	Queue      string
	Exchange   string
	RoutingKey string
	NoWait     bool
	Arguments  message.Table
}

// ID returns IDQueueBind.
func (*QueueBind) ID() MethodID { return IDQueueBind }

func (m *QueueBind) appendArguments(dst []byte) []byte {
	dst = append(dst, 0, 0)
	dst = appendShortString(dst, m.Queue)
	dst = appendShortString(dst, m.Exchange)
	dst = appendShortString(dst, m.RoutingKey)
	dst = append(dst, bit(m.NoWait, 0))
	dst = AppendTable(dst, m.Arguments)
	return dst
}

func (m *QueueBind) readArguments(r *reader) {
	_ = r.short()
	m.Queue = string(r.shortString())
	m.Exchange = string(r.shortString())
	m.RoutingKey = string(r.shortString())
	bits := r.octet()
	m.NoWait = bits&1 != 0
	m.Arguments = r.table()
}

// QueueBindOk is the method queue.bind-ok.
type QueueBindOk struct{}

// ID returns IDQueueBindOk.
func (*QueueBindOk) ID() MethodID { return IDQueueBindOk }

func (m *QueueBindOk) appendArguments(dst []byte) []byte {
	return dst
}

func (m *QueueBindOk) readArguments(r *reader) {
}

// QueuePurge is the method queue.purge.
type QueuePurge struct {
	Queue  string
	NoWait bool
}

// ID returns IDQueuePurge.
func (*QueuePurge) ID() MethodID { return IDQueuePurge }

func (m *QueuePurge) appendArguments(dst []byte) []byte {
	dst = append(dst, 0, 0)
	dst = appendShortString(dst, m.Queue)
	dst = append(dst, bit(m.NoWait, 0))
	return dst
}

func (m *QueuePurge) readArguments(r *reader) {
	_ = r.short()
	m.Queue = string(r.shortString())
	bits := r.octet()
	m.NoWait = bits&1 != 0
}

// QueuePurgeOk is the method queue.purge-ok.
type QueuePurgeOk struct {
	MessageCount uint32
}

// ID returns IDQueuePurgeOk.
func (*QueuePurgeOk) ID() MethodID { return IDQueuePurgeOk }

func (m *QueuePurgeOk) appendArguments(dst []byte) []byte {
	dst = binary.BigEndian.AppendUint32(dst, m.MessageCount)
	return dst
}

func (m *QueuePurgeOk) readArguments(r *reader) {
	m.MessageCount = r.long()
}

// QueueDelete is the method queue.delete.
type QueueDelete struct {
	Queue    string
	IfUnused bool
	IfEmpty  bool
	NoWait   bool
}

// ID returns IDQueueDelete.
func (*QueueDelete) ID() MethodID { return IDQueueDelete }

func (m *QueueDelete) appendArguments(dst []byte) []byte {
	dst = append(dst, 0, 0)
	dst = appendShortString(dst, m.Queue)
	dst = append(dst, bit(m.IfUnused, 0)|bit(m.IfEmpty, 1)|bit(m.NoWait, 2))
	return dst
}

func (m *QueueDelete) readArguments(r *reader) {
	_ = r.short()
	m.Queue = string(r.shortString())
	bits := r.octet()
	m.IfUnused = bits&1 != 0
	m.IfEmpty = bits&2 != 0
	m.NoWait = bits&4 != 0
}

// QueueDeleteOk is the method queue.delete-ok.
type QueueDeleteOk struct {
	MessageCount uint32
}

// ID returns IDQueueDeleteOk.
func (*QueueDeleteOk) ID() MethodID { return IDQueueDeleteOk }

func (m *QueueDeleteOk) appendArguments(dst []byte) []byte {
	dst = binary.BigEndian.AppendUint32(dst, m.MessageCount)
	return dst
}

func (m *QueueDeleteOk) readArguments(r *reader) {
	m.MessageCount = r.long()
}

// QueueUnbind is the method queue.unbind.
type QueueUnbind struct {
	Queue      string
	Exchange   string
	RoutingKey string
	Arguments  message.Table
}

// ID returns IDQueueUnbind.
func (*QueueUnbind) ID() MethodID { return IDQueueUnbind }

func (m *QueueUnbind) appendArguments(dst []byte) []byte {
	dst = append(dst, 0, 0)
	dst = appendShortString(dst, m.Queue)
	dst = appendShortString(dst, m.Exchange)
	dst = appendShortString(dst, m.RoutingKey)
	dst = AppendTable(dst, m.Arguments)
	return dst
}

func (m *QueueUnbind) readArguments(r *reader) {
	_ = r.short()
	m.Queue = string(r.shortString())
	m.Exchange = string(r.shortString())
	m.RoutingKey = string(r.shortString())
	m.Arguments = r.table()
}

// QueueUnbindOk is the method queue.unbind-ok.
type QueueUnbindOk struct{}

// ID returns IDQueueUnbindOk.
func (*QueueUnbindOk) ID() MethodID { return IDQueueUnbindOk }

func (m *QueueUnbindOk) appendArguments(dst []byte) []byte {
	return dst
}

func (m *QueueUnbindOk) readArguments(r *reader) {
}

// BasicQos is the method basic.qos.
type BasicQos struct {
	PrefetchSize  uint32
	PrefetchCount uint16
	Global        bool
}

// ID returns IDBasicQos.
func (*BasicQos) ID() MethodID { return IDBasicQos }

func (m *BasicQos) appendArguments(dst []byte) []byte {
	dst = binary.BigEndian.AppendUint32(dst, m.PrefetchSize)
	dst = binary.BigEndian.AppendUint16(dst, m.PrefetchCount)
	dst = append(dst, bit(m.Global, 0))
	return dst
}

func (m *BasicQos) readArguments(r *reader) {
	m.PrefetchSize = r.long()
	m.PrefetchCount = r.short()
	bits := r.octet()
	m.Global = bits&1 != 0
}

// BasicQosOk is the method basic.qos-ok.
type BasicQosOk struct{}

// ID returns IDBasicQosOk.
func (*BasicQosOk) ID() MethodID { return IDBasicQosOk }

func (m *BasicQosOk) appendArguments(dst []byte) []byte {
	return dst
}

func (m *BasicQosOk) readArguments(r *reader) {
}

// BasicConsume is the method basic.consume.
type BasicConsume struct {
	Queue       string
	ConsumerTag string
	NoLocal     bool
	NoAck       bool
	Exclusive   bool
	NoWait      bool
	Arguments   message.Table
}

// ID returns IDBasicConsume.
func (*BasicConsume) ID() MethodID { return IDBasicConsume }

func (m *BasicConsume) appendArguments(dst []byte) []byte {
	dst = append(dst, 0, 0)
	dst = appendShortString(dst, m.Queue)
	dst = appendShortString(dst, m.ConsumerTag)
	dst = append(dst, bit(m.NoLocal, 0)|bit(m.NoAck, 1)|bit(m.Exclusive, 2)|bit(m.NoWait, 3))
	dst = AppendTable(dst, m.Arguments)
	return dst
}

func (m *BasicConsume) readArguments(r *reader) {
	_ = r.short()
	m.Queue = string(r.shortString())
	m.ConsumerTag = string(r.shortString())
	bits := r.octet()
	m.NoLocal = bits&1 != 0
	m.NoAck = bits&2 != 0
	m.Exclusive = bits&4 != 0
	m.NoWait = bits&8 != 0
	m.Arguments = r.table()
}

// BasicConsumeOk is the method basic.consume-ok.
type BasicConsumeOk struct {
	ConsumerTag string
}

// ID returns IDBasicConsumeOk.
func (*BasicConsumeOk) ID() MethodID { return IDBasicConsumeOk }

func (m *BasicConsumeOk) appendArguments(dst []byte) []byte {
	dst = appendShortString(dst, m.ConsumerTag)
	return dst
}

func (m *BasicConsumeOk) readArguments(r *reader) {
	m.ConsumerTag = string(r.shortString())
}

// BasicCancel is the method basic.cancel.
type BasicCancel struct {
	ConsumerTag string
	NoWait      bool
}

// ID returns IDBasicCancel.
func (*BasicCancel) ID() MethodID { return IDBasicCancel }

func (m *BasicCancel) appendArguments(dst []byte) []byte {
	dst = appendShortString(dst, m.ConsumerTag)
	dst = append(dst, bit(m.NoWait, 0))
	return dst
}

func (m *BasicCancel) readArguments(r *reader) {
	m.ConsumerTag = string(r.shortString())
	bits := r.octet()
	m.NoWait = bits&1 != 0
}

// BasicCancelOk is the method basic.cancel-ok.
type BasicCancelOk struct {
	ConsumerTag string
}

// ID returns IDBasicCancelOk.
func (*BasicCancelOk) ID() MethodID { return IDBasicCancelOk }

func (m *BasicCancelOk) appendArguments(dst []byte) []byte {
	dst = appendShortString(dst, m.ConsumerTag)
	return dst
}

func (m *BasicCancelOk) readArguments(r *reader) {
	m.ConsumerTag = string(r.shortString())
}

// BasicPublish is the method basic.publish.
type BasicPublish struct {
	Exchange   string
	RoutingKey string
	Mandatory  bool
	Immediate  bool
}

// ID returns IDBasicPublish.
func (*BasicPublish) ID() MethodID { return IDBasicPublish }

func (m *BasicPublish) appendArguments(dst []byte) []byte {
	dst = append(dst, 0, 0)
	dst = appendShortString(dst, m.Exchange)
	dst = appendShortString(dst, m.RoutingKey)
	dst = append(dst, bit(m.Mandatory, 0)|bit(m.Immediate, 1))
	return dst
}

func (m *BasicPublish) readArguments(r *reader) {
	_ = r.short()
	m.Exchange = string(r.shortString())
	m.RoutingKey = string(r.shortString())
	bits := r.octet()
	m.Mandatory = bits&1 != 0
	m.Immediate = bits&2 != 0
}

// BasicReturn is the method basic.return.
type BasicReturn struct {
	ReplyCode  ReplyCode
	ReplyText  string
	Exchange   string
	RoutingKey string
}

// ID returns IDBasicReturn.
func (*BasicReturn) ID() MethodID { return IDBasicReturn }

func (m *BasicReturn) appendArguments(dst []byte) []byte {
	dst = binary.BigEndian.AppendUint16(dst, uint16(m.ReplyCode))
	dst = appendShortString(dst, m.ReplyText)
	dst = appendShortString(dst, m.Exchange)
	dst = appendShortString(dst, m.RoutingKey)
	return dst
}

func (m *BasicReturn) readArguments(r *reader) {
	m.ReplyCode = ReplyCode(r.short())
	m.ReplyText = string(r.shortString())
	m.Exchange = string(r.shortString())
	m.RoutingKey = string(r.shortString())
}

// BasicDeliver is the method basic.deliver.
type BasicDeliver struct {
	ConsumerTag string
	DeliveryTag uint64
	Redelivered bool
	Exchange    string
	RoutingKey  string
}

// ID returns IDBasicDeliver.
func (*BasicDeliver) ID() MethodID { return IDBasicDeliver }

func (m *BasicDeliver) appendArguments(dst []byte) []byte {
	dst = appendShortString(dst, m.ConsumerTag)
	dst = binary.BigEndian.AppendUint64(dst, m.DeliveryTag)
	dst = append(dst, bit(m.Redelivered, 0))
	dst = appendShortString(dst, m.Exchange)
	dst = appendShortString(dst, m.RoutingKey)
	return dst
}

func (m *BasicDeliver) readArguments(r *reader) {
	m.ConsumerTag = string(r.shortString())
	m.DeliveryTag = r.longLong()
	bits := r.octet()
	m.Redelivered = bits&1 != 0
	m.Exchange = string(r.shortString())
	m.RoutingKey = string(r.shortString())
}

// BasicGet is the method basic.get.
type BasicGet struct {
	Queue string
	NoAck bool
}

// ID returns IDBasicGet.
func (*BasicGet) ID() MethodID { return IDBasicGet }

func (m *BasicGet) appendArguments(dst []byte) []byte {
	dst = append(dst, 0, 0)
	dst = appendShortString(dst, m.Queue)
	dst = append(dst, bit(m.NoAck, 0))
	return dst
}

func (m *BasicGet) readArguments(r *reader) {
	_ = r.short()
	m.Queue = string(r.shortString())
	bits := r.octet()
	m.NoAck = bits&1 != 0
}

// BasicGetOk is the method basic.get-ok.
type BasicGetOk struct {
	DeliveryTag  uint64
	Redelivered  bool
	Exchange     string
	RoutingKey   string
	MessageCount uint32
}

// ID returns IDBasicGetOk.
func (*BasicGetOk) ID() MethodID { return IDBasicGetOk }

func (m *BasicGetOk) appendArguments(dst []byte) []byte {
	dst = binary.BigEndian.AppendUint64(dst, m.DeliveryTag)
	dst = append(dst, bit(m.Redelivered, 0))
	dst = appendShortString(dst, m.Exchange)
	dst = appendShortString(dst, m.RoutingKey)
	dst = binary.BigEndian.AppendUint32(dst, m.MessageCount)
	return dst
}

func (m *BasicGetOk) readArguments(r *reader) {
	m.DeliveryTag = r.longLong()
	bits := r.octet()
	m.Redelivered = bits&1 != 0
	m.Exchange = string(r.shortString())
	m.RoutingKey = string(r.shortString())
	m.MessageCount = r.long()
}

// BasicGetEmpty is the method basic.get-empty.
type BasicGetEmpty struct{}

// ID returns IDBasicGetEmpty.
func (*BasicGetEmpty) ID() MethodID { return IDBasicGetEmpty }

func (m *BasicGetEmpty) appendArguments(dst []byte) []byte {
	dst = append(dst, 0)
	return dst
}

func (m *BasicGetEmpty) readArguments(r *reader) {
	_ = string(r.shortString())
}

// BasicAck is the method basic.ack.
type BasicAck struct {
	DeliveryTag uint64
	Multiple    bool
}

// ID returns IDBasicAck.
func (*BasicAck) ID() MethodID { return IDBasicAck }

func (m *BasicAck) appendArguments(dst []byte) []byte {
	dst = binary.BigEndian.AppendUint64(dst, m.DeliveryTag)
	dst = append(dst, bit(m.Multiple, 0))
	return dst
}

func (m *BasicAck) readArguments(r *reader) {
	m.DeliveryTag = r.longLong()
	bits := r.octet()
	m.Multiple = bits&1 != 0
}

// BasicReject is the method basic.reject.
type BasicReject struct {
	DeliveryTag uint64
	Requeue     bool
}

// ID returns IDBasicReject.
func (*BasicReject) ID() MethodID { return IDBasicReject }

func (m *BasicReject) appendArguments(dst []byte) []byte {
	dst = binary.BigEndian.AppendUint64(dst, m.DeliveryTag)
	dst = append(dst, bit(m.Requeue, 0))
	return dst
}

func (m *BasicReject) readArguments(r *reader) {
	m.DeliveryTag = r.longLong()
	bits := r.octet()
	m.Requeue = bits&1 != 0
}

// BasicRecoverAsync is the method basic.recover-async.
type BasicRecoverAsync struct {
	Requeue bool
}

// ID returns IDBasicRecoverAsync.
func (*BasicRecoverAsync) ID() MethodID { return IDBasicRecoverAsync }

func (m *BasicRecoverAsync) appendArguments(dst []byte) []byte {
	dst = append(dst, bit(m.Requeue, 0))
	return dst
}

func (m *BasicRecoverAsync) readArguments(r *reader) {
	bits := r.octet()
	m.Requeue = bits&1 != 0
}

// BasicRecover is the method basic.recover.
type BasicRecover struct {
	Requeue bool
}

// ID returns IDBasicRecover.
func (*BasicRecover) ID() MethodID { return IDBasicRecover }

func (m *BasicRecover) appendArguments(dst []byte) []byte {
	dst = append(dst, bit(m.Requeue, 0))
	return dst
}

func (m *BasicRecover) readArguments(r *reader) {
	bits := r.octet()
	m.Requeue = bits&1 != 0
}

// BasicRecoverOk is the method basic.recover-ok.
type BasicRecoverOk struct{}

// ID returns IDBasicRecoverOk.
func (*BasicRecoverOk) ID() MethodID { return IDBasicRecoverOk }

func (m *BasicRecoverOk) appendArguments(dst []byte) []byte {
	return dst
}

func (m *BasicRecoverOk) readArguments(r *reader) {
}

// BasicNack is the method basic.nack.
type BasicNack struct {
	DeliveryTag uint64
	Multiple    bool
	Requeue     bool
}

// ID returns IDBasicNack.
func (*BasicNack) ID() MethodID { return IDBasicNack }

func (m *BasicNack) appendArguments(dst []byte) []byte {
	dst = binary.BigEndian.AppendUint64(dst, m.DeliveryTag)
	dst = append(dst, bit(m.Multiple, 0)|bit(m.Requeue, 1))
	return dst
}

func (m *BasicNack) readArguments(r *reader) {
	m.DeliveryTag = r.longLong()
	bits := r.octet()
	m.Multiple = bits&1 != 0
	m.Requeue = bits&2 != 0
}

// ConfirmSelect is the method confirm.select.
type ConfirmSelect struct {
	NoWait bool
}

// ID returns IDConfirmSelect.
func (*ConfirmSelect) ID() MethodID { return IDConfirmSelect }

func (m *ConfirmSelect) appendArguments(dst []byte) []byte {
	dst = append(dst, bit(m.NoWait, 0))
	return dst
}

func (m *ConfirmSelect) readArguments(r *reader) {
	bits := r.octet()
	m.NoWait = bits&1 != 0
}

// ConfirmSelectOk is the method confirm.select-ok.
type ConfirmSelectOk struct{}

// ID returns IDConfirmSelectOk.
func (*ConfirmSelectOk) ID() MethodID { return IDConfirmSelectOk }

func (m *ConfirmSelectOk) appendArguments(dst []byte) []byte {
	return dst
}

func (m *ConfirmSelectOk) readArguments(r *reader) {
}

// TxSelect is the method tx.select.
type TxSelect struct{}

// ID returns IDTxSelect.
func (*TxSelect) ID() MethodID { return IDTxSelect }

func (m *TxSelect) appendArguments(dst []byte) []byte {
	return dst
}

func (m *TxSelect) readArguments(r *reader) {
}

// TxSelectOk is the method tx.select-ok.
type TxSelectOk struct{}

// ID returns IDTxSelectOk.
func (*TxSelectOk) ID() MethodID { return IDTxSelectOk }

func (m *TxSelectOk) appendArguments(dst []byte) []byte {
	return dst
}

func (m *TxSelectOk) readArguments(r *reader) {
}

// TxCommit is the method tx.commit.
type TxCommit struct{}

// ID returns IDTxCommit.
func (*TxCommit) ID() MethodID { return IDTxCommit }

func (m *TxCommit) appendArguments(dst []byte) []byte {
	return dst
}

func (m *TxCommit) readArguments(r *reader) {
}

// TxCommitOk is the method tx.commit-ok.
type TxCommitOk struct{}

// ID returns IDTxCommitOk.
func (*TxCommitOk) ID() MethodID { return IDTxCommitOk }

func (m *TxCommitOk) appendArguments(dst []byte) []byte {
	return dst
}

func (m *TxCommitOk) readArguments(r *reader) {
}

// TxRollback is the method tx.rollback.
type TxRollback struct{}

// ID returns IDTxRollback.
func (*TxRollback) ID() MethodID { return IDTxRollback }

func (m *TxRollback) appendArguments(dst []byte) []byte {
	return dst
}

func (m *TxRollback) readArguments(r *reader) {
}

// TxRollbackOk is the method tx.rollback-ok.
type TxRollbackOk struct{}

// ID returns IDTxRollbackOk.
func (*TxRollbackOk) ID() MethodID { return IDTxRollbackOk }

func (m *TxRollbackOk) appendArguments(dst []byte) []byte {
	return dst
}

func (m *TxRollbackOk) readArguments(r *reader) {
}

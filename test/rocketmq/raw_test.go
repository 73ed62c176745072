package rocketmq

import (
	"crypto/hmac"
	"crypto/sha1"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/apache/rocketmq-client-go/v2/primitive"

	"github.com/weftmq/weft/test/harness"
)

// This file is a client that shares no code with the broker's codec.

// The codes of requests.
const (
	pull, queryOffset, updateOffset, updateTopic      = 11, 14, 15, 17
	searchOffset, maxOffset, minOffset, earliestTime  = 29, 30, 31, 32
	viewMessage, heartbeat, unregister, sendBack      = 33, 34, 35, 36
	endTransaction, listConsumers, membersChanged     = 37, 38, 40
	lock, unlock, checkFilter, route, clusterInfo     = 41, 42, 46, 105, 106
	topicStats, listTopics, deleteGroup, consumeStats = 202, 206, 207, 208
	deleteTopic, sendShort, sendBatch, sendReply      = 215, 310, 320, 325
)

// The codes of responses.
const (
	failed, notSupported, illegalMessage, unavailable, noPermission = 1, 3, 13, 14, 16
	noTopic, nothingNew, pullAgain, offsetMoved, noOffset           = 17, 19, 20, 21, 22
	badFilter, noSubscription                                       = 23, 24
)

var be = binary.BigEndian

type fields map[string]any

type frame struct {
	Code     int               `json:"code"`
	Language string            `json:"language"`
	Opaque   int               `json:"opaque"`
	Flag     int               `json:"flag"`
	Remark   string            `json:"remark,omitempty"`
	Fields   map[string]string `json:"extFields"`
	Kind     string            `json:"serializeTypeCurrentRPC"`
	body     []byte
}

type raw struct {
	net.Conn
	site   site
	binary bool
	opaque int
	told   []frame // The broker's own requests.
}

func (s site) dial() *raw {
	s.Helper()
	conn, err := net.Dial("tcp", s.Address("rocketmq"))
	s.must(err)
	s.Cleanup(func() { _ = conn.Close() })
	return &raw{Conn: conn, site: s}
}

func framed(kind byte, header, body []byte) []byte {
	return slices.Concat(be.AppendUint32(be.AppendUint32(nil, uint32(4+len(header)+len(body))), uint32(kind)<<24|uint32(len(header))), header, body)
}

func (c *raw) encode(code int, given fields, body []byte) []byte {
	c.opaque++
	all := map[string]string{}
	for name, value := range given {
		all[name] = fmt.Sprint(value)
	}
	var pairs []byte
	appendAll := func() {
		for name, value := range all {
			pairs = append(be.AppendUint32(append(be.AppendUint16(pairs, uint16(len(name))), name...), uint32(len(value))), value...)
		}
	}
	if appendAll(); !c.site.login.IsEmpty() {
		all["AccessKey"] = c.site.login.AccessKey
		mac := hmac.New(sha1.New, []byte(c.site.login.SecretKey))
		for _, name := range slices.Sorted(maps.Keys(all)) {
			mac.Write([]byte(all[name]))
		}
		mac.Write(body)
		all["Signature"] = base64.StdEncoding.EncodeToString(mac.Sum(nil))
		appendAll() // Java's client repeats the others here.
	}
	if !c.binary {
		return framed(0, c.json(frame{Code: code, Language: "JAVA", Opaque: c.opaque, Fields: all, Kind: "JSON"}), body)
	}
	header := be.AppendUint32(append(be.AppendUint16(nil, uint16(code)), 0, 1, 153), uint32(c.opaque))
	return framed(1, append(be.AppendUint32(be.AppendUint64(header, 0), uint32(len(pairs))), pairs...), body)
}

func (c *raw) json(value any) []byte {
	encoded, err := json.Marshal(value)
	c.site.must(err)
	return encoded
}

func (c *raw) write(data []byte) {
	c.site.Helper()
	c.site.must(c.SetDeadline(time.Now().Add(harness.Patience)))
	_, err := c.Write(data)
	c.site.must(err)
}

func (c *raw) read() (f frame) {
	c.site.Helper()
	var prefix [8]byte
	_, err := io.ReadFull(c, prefix[:])
	c.site.must(err)
	rest, headerBytes := make([]byte, be.Uint32(prefix[:])-4), be.Uint32(prefix[4:])&0xffffff
	_, err = io.ReadFull(c, rest)
	c.site.must(err)
	header := rest[:headerBytes]
	if c.site.equal("whether the header is binary", prefix[4] == 1, c.binary); !c.binary {
		c.site.must(json.Unmarshal(header, &f))
	} else {
		f = decodeBinary(header)
	}
	f.body = rest[headerBytes:]
	return f
}

func decodeBinary(header []byte) frame {
	take := func(n int) (b []byte) {
		b, header = header[:n], header[n:]
		return b
	}
	number := func() int { return int(be.Uint32(take(4))) }
	f := frame{Code: int(be.Uint16(take(5))), Opaque: number(), Flag: number(), Remark: string(take(number())), Fields: map[string]string{}}
	for header = take(number()); len(header) > 0; {
		name := take(int(be.Uint16(take(2))))
		f.Fields[string(name)] = string(take(number()))
	}
	return f
}

func (c *raw) response() frame {
	c.site.Helper()
	for {
		f := c.read()
		if f.Flag&1 != 0 {
			return f
		}
		c.told = append(c.told, f)
	}
}

func (c *raw) call(code int, given fields, body []byte) frame {
	c.site.Helper()
	c.write(c.encode(code, given, body))
	f := c.response()
	c.site.equal("the response's opaque", f.Opaque, c.opaque)
	return f
}

func (c *raw) succeed(code int, given fields, body []byte) frame {
	c.site.Helper()
	f := c.call(code, given, body)
	if f.Code != 0 {
		c.site.Fatalf("request %d got %d: %s", code, f.Code, f.Remark)
	}
	return f
}

func (s site) refused(f frame, code int, remark string) {
	s.Helper()
	if f.Code != code || !strings.Contains(f.Remark, remark) {
		s.Errorf("got %d, %q; want %d, %q", f.Code, f.Remark, code, remark)
	}
}

func (f fields) and(more fields) fields {
	all := maps.Clone(f)
	maps.Copy(all, more)
	return all
}

func sendTo(topic string, properties ...string) fields {
	var joined strings.Builder
	for pair := range slices.Chunk(properties, 2) {
		joined.WriteString(pair[0] + "\x01" + pair[1] + "\x02")
	}
	return fields{"a": "senders", "b": topic, "c": "TBW102", "d": 4, "e": 0, "f": 0, "g": 1700000000000, "h": 0, "i": joined.String(), "j": 0, "k": false, "m": false}
}

func firstQueue(group, topic string) fields {
	return fields{"consumerGroup": group, "topic": topic, "queueId": 0}
}

// pullFrom carries its subscription, and does not wait.
func pullFrom(topic string, offset int) fields {
	return firstQueue("raw", topic).and(fields{
		"queueOffset": offset, "maxMsgNums": 32, "sysFlag": 4, "commitOffset": 0, "suspendTimeoutMillis": 15000, "subscription": "*", "subVersion": 0, "expressionType": "TAG",
	})
}

func (c *raw) join(clientID, group, topic string) frame {
	c.site.Helper()
	return c.call(heartbeat, nil, c.json(fields{"clientID": clientID, "producerDataSet": []fields{{"groupName": "CLIENT_INNER_PRODUCER"}}, "consumerDataSet": []fields{{
		"groupName": group, "consumeType": "CONSUME_PASSIVELY", "messageModel": "CLUSTERING", "consumeFromWhere": "CONSUME_FROM_FIRST_OFFSET", "unitMode": false,
		"subscriptionDataSet": []fields{
			{"topic": topic, "subString": "*", "expressionType": "TAG", "subVersion": 1, "tagsSet": []string{}, "codeSet": []int{}, "classFilterMode": false},
			{"topic": "%RETRY%" + group, "subString": "*", "expressionType": "TAG", "subVersion": 1},
		},
	}}}))
}

func (f frame) messages() []*primitive.MessageExt { return primitive.DecodeMessage(f.body) }

func (f frame) bodies() (all []string) {
	for _, m := range f.messages() {
		all = append(all, string(m.Body))
	}
	return all
}

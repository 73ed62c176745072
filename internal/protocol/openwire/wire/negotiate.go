package wire

import (
	"cmp"
	"fmt"
	"math"
	"time"

	"github.com/weftmq/weft/internal/message"
)

const (
	// Magic follows the type byte of a WireFormatInfo.
	Magic = "ActiveMQ"
	// DefaultCacheSize is the number of slots that ActiveMQ offers.
	DefaultCacheSize = 1024

	// unstatedCacheSize is what Java takes a cache of no stated size to have.
	unstatedCacheSize = math.MaxInt16 / 2
	maxOfferBytes     = 16 << 10
)

// Format is how frames are encoded.
type Format struct {
	Version       int32
	Tight         bool
	CacheSize     int // Slots in each direction; 0 for no cache.
	NoSizePrefix  bool
	StackTraces   bool
	MaxFrameBytes int64 // Of frames that are read; 0 for as large as the protocol allows.
}

func (f *Format) frameLimit() int64 {
	const largest = math.MaxInt32 - sizeBytes
	return min(cmp.Or(f.MaxFrameBytes, largest), largest)
}

// Opens reports whether a connection's first eight bytes are those of a WireFormatInfo.
func Opens(first [8]byte) bool {
	const start = "\x01" + Magic
	return string(first[:]) == start[:8] || first[0] == 0 && string(first[sizeBytes:]) == start[:4]
}

// OpeningFormat returns the format of the WireFormatInfo that starts with this byte.
func OpeningFormat(first byte) Format {
	return Format{Version: MaxVersion, NoSizePrefix: Type(first) == TypeWireFormatInfo, MaxFrameBytes: maxOfferBytes}
}

// Offer is what one side is willing to use, or what two have agreed on.
type Offer struct {
	Format
	// MaxInactivity is how long a side may stay silent, once InitialDelay has passed. Zero is for ever.
	MaxInactivity, InitialDelay   time.Duration
	ProviderName, ProviderVersion string
}

// Info returns the offer as the frame that opens a connection.
func (o Offer) Info() *WireFormatInfo {
	return &WireFormatInfo{Version: o.Version, Properties: NewMap(message.Table{
		"TightEncodingEnabled": o.Tight, "SizePrefixDisabled": o.NoSizePrefix, "StackTraceEnabled": o.StackTraces,
		"CacheEnabled": o.CacheSize > 0, "CacheSize": int32(o.CacheSize), "TcpNoDelayEnabled": true,
		"MaxFrameSize": cmp.Or(o.MaxFrameBytes, math.MaxInt64), "MaxFrameSizeEnabled": true,
		"MaxInactivityDuration":            o.MaxInactivity.Milliseconds(),
		"MaxInactivityDurationInitalDelay": o.InitialDelay.Milliseconds(), // So it is spelt on the wire.
		"ProviderName":                     o.ProviderName, "ProviderVersion": o.ProviderVersion,
	})}
}

// Offer returns what the peer offers. What it does not mention, it does not have.
func (v *WireFormatInfo) Offer() (Offer, error) {
	t, err := Map(v.Properties).Decode()
	if err != nil {
		return Offer{}, err
	}
	if v.Version < 1 {
		return Offer{}, fmt.Errorf("%w: version %d", ErrMalformed, v.Version)
	}
	number := func(name string, limit int64) int64 {
		n, _ := message.Integer(t[name])
		return min(max(n, 0), limit)
	}
	o := Offer{
		Format: Format{
			Version: v.Version, Tight: t["TightEncodingEnabled"] == true, NoSizePrefix: t["SizePrefixDisabled"] == true,
			StackTraces: t["StackTraceEnabled"] == true, MaxFrameBytes: number("MaxFrameSize", math.MaxInt64) % math.MaxInt64,
		},
		MaxInactivity: time.Duration(number("MaxInactivityDuration", math.MaxInt32)) * time.Millisecond,
		InitialDelay:  time.Duration(number("MaxInactivityDurationInitalDelay", math.MaxInt32)) * time.Millisecond,
	}
	if t["CacheEnabled"] == true {
		o.CacheSize = cmp.Or(int(number("CacheSize", math.MaxInt16)), unsizedCache)
	}
	o.ProviderName, _ = t["ProviderName"].(string)
	o.ProviderVersion, _ = t["ProviderVersion"].(string)
	return o, nil
}

// unsizedCache is the CacheSize of an offer that has a cache and gives no size.
const unsizedCache = -1

// Agree returns what both sides use, which each works out alone. The provider is the peer's.
func (o Offer) Agree(peer Offer) Offer {
	agreed := peer
	agreed.Format = Format{
		Version: min(o.Version, peer.Version), Tight: o.Tight && peer.Tight, CacheSize: min(o.CacheSize, peer.CacheSize),
		NoSizePrefix: o.NoSizePrefix && peer.NoSizePrefix, StackTraces: o.StackTraces && peer.StackTraces,
		MaxFrameBytes: min(cmp.Or(o.MaxFrameBytes, peer.MaxFrameBytes), cmp.Or(peer.MaxFrameBytes, o.MaxFrameBytes)),
	}
	if agreed.CacheSize == unsizedCache {
		if agreed.CacheSize = unstatedCacheSize; o.CacheSize == 0 {
			agreed.CacheSize = 0
		}
	}
	agreed.MaxInactivity, agreed.InitialDelay = min(o.MaxInactivity, peer.MaxInactivity), min(o.InitialDelay, peer.InitialDelay)
	return agreed
}

//go:build interop

package examples

import "testing"

func TestInteropJMSExample(t *testing.T) {
	t.Parallel()
	expectLine(t, "hello over JMS", "jms/run", broker(t).Address("openwire"))
}

func TestInteropSTOMPExample(t *testing.T) {
	t.Parallel()
	expectLine(t, "hello over STOMP", "stomp/hello.py", broker(t).Address("stomp"))
}

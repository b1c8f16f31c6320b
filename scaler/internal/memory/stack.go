package memory

import "github.com/farscale/farscale/scaler/fault"

// Aside runs do on a goroutine of its own, and waits for it. A panic becomes a fault.
//
// A stack doubles when a call needs more, and shrinks only while under a quarter is in
// use. So one deep call would cost each of 10,000 waiting streams 8 or 16 KiB, not 4.
func Aside(do func() error) (err error) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer fault.Recover(&err)
		err = do()
	}()
	<-done
	return err
}

package target

import "context"

// A refresher runs a mitigation's background refreshes on workers that are
// made once, with a queue that refuses what does not fit.
type refresher chan func(context.Context)

func newRefresher(in *instance, workers, queue int) refresher {
	r := make(refresher, queue)
	for range workers {
		in.spawn(func(life context.Context) {
			for {
				select {
				case refresh := <-r:
					ctx, cancel := context.WithTimeout(life, in.service.config.Timeout)
					refresh(ctx)
					cancel()
				case <-life.Done():
					return
				}
			}
		})
	}
	return r
}

// offer reports whether the refresh will run.
func (r refresher) offer(refresh func(context.Context)) bool {
	select {
	case r <- refresh:
		return true
	default:
		return false
	}
}

// Refreshing bounds the background rebuilds of one instance.
type Refreshing struct {
	Workers int `yaml:"workers" default:"8" min:"1" max:"1024" doc:"Refreshes that one instance runs at once."`
	Queue   int `yaml:"queue" default:"1024" min:"1" max:"1M" doc:"Refreshes that may wait; more are shed."`
}

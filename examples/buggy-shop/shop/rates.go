package shop

import (
	"context"
	"errors"
	"math"

	"github.com/redis/go-redis/v9"
)

// The sound shop keeps its few exchange rates in memory, so a cached read is one round trip to Redis.
// Two of the bugs keep the rates in Redis, where other services could share them, and each gets that wrong.

func (s *Shop) ratesAreInRedis() bool { return s.bugs.Has(RedisSlow) || s.bugs.Has(ColdStart) }

func rateKey(currency string) string { return "rate:" + currency }

// convert gives a price in each of the other currencies.
func (s *Shop) convert(ctx context.Context, price int64) (map[string]int64, error) {
	rates, err := s.currentRates(ctx)
	if err != nil {
		return nil, err
	}
	prices := map[string]int64{}
	for currency, rate := range rates {
		prices[currency] = int64(math.Round(float64(price) * rate))
	}
	return prices, nil
}

func (s *Shop) currentRates(ctx context.Context) (map[string]float64, error) {
	if !s.ratesAreInRedis() {
		return s.rates, nil
	}
	rates, err := s.ratesFromRedis(ctx)
	switch {
	case err == nil:
		return rates, nil
	case !errors.Is(err, redis.Nil):
		return s.rates, nil // Redis has failed, and the rates from start-up will do
	case s.bugs.Has(ColdStart):
		return nil, errors.New("an exchange rate is missing") // "impossible", as start-up wrote them with no TTL
	}

	ctx, cancel := detach(ctx)
	defer cancel()
	shared, err, _ := s.flights.Do("rates", func() (any, error) { return s.loadRates(ctx) })
	return shared.(map[string]float64), err
}

// ratesFromRedis returns redis.Nil if a rate is missing.
func (s *Shop) ratesFromRedis(ctx context.Context) (map[string]float64, error) {
	pipeline := s.redis.Pipeline()
	replies := map[string]*redis.StringCmd{}
	for currency := range s.rates {
		if !s.bugs.Has(RedisSlow) {
			replies[currency] = pipeline.Get(ctx, rateKey(currency))
			continue
		}
		// A round trip in a loop, which nobody notices while Redis is near.
		replies[currency] = s.redis.Get(ctx, rateKey(currency))
		if err := replies[currency].Err(); err != nil {
			return nil, err
		}
	}
	if _, err := pipeline.Exec(ctx); err != nil {
		return nil, err
	}

	rates := map[string]float64{}
	for currency, reply := range replies {
		rate, err := reply.Float64()
		if err != nil {
			return nil, err
		}
		rates[currency] = rate
	}
	return rates, nil
}

// loadRates reads the rates from the database, and puts them in Redis if they are kept there.
func (s *Shop) loadRates(ctx context.Context) (map[string]float64, error) {
	rates, err := s.db.exchangeRates(ctx)
	if err != nil || !s.ratesAreInRedis() {
		return rates, err
	}
	pipeline := s.redis.Pipeline()
	for currency, rate := range rates {
		pipeline.Set(ctx, rateKey(currency), rate, 0)
	}
	_, err = pipeline.Exec(ctx)
	return rates, err
}

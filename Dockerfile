# docker build -t cachedrill .
#
# With no registry to pull Go from, supply the image's two files yourself:
#   CGO_ENABLED=0 GOOS=linux go build -trimpath -ldflags='-s -w' -o dist/image/cachedrill ./cmd/cachedrill
#   cp /etc/ssl/certs/ca-certificates.crt dist/image/
#   docker build --build-arg FILES=prebuilt --build-arg GO_IMAGE=scratch -t cachedrill .
ARG FILES=compiled
ARG GO_IMAGE=golang:1.26

# The classic builder runs every stage; ONBUILD keeps the one not chosen idle.
FROM ${GO_IMAGE} AS compiled
ONBUILD WORKDIR /src
ONBUILD COPY go.mod go.sum ./
ONBUILD RUN go mod download
ONBUILD COPY . .
ONBUILD RUN CGO_ENABLED=0 go build -trimpath -ldflags='-s -w' -o /image/cachedrill ./cmd/cachedrill \
    && cp /etc/ssl/certs/ca-certificates.crt /image/

FROM scratch AS prebuilt
ONBUILD COPY dist/image /image

FROM ${FILES} AS files
WORKDIR /empty

FROM scratch
COPY --from=files /image/ca-certificates.crt /etc/ssl/certs/
COPY --from=files /image/cachedrill /cachedrill
COPY --from=files --chown=65532:65532 /empty /tmp
COPY --from=files --chown=65532:65532 /empty /results
USER 65532:65532
ENTRYPOINT ["/cachedrill"]

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)
PREFIX ?= $(if $(filter 0,$(shell id -u)),/usr/local,$(HOME)/.local)
GOLANGCI_LINT ?= $(CURDIR)/bin/golangci-lint
WINE_DIR ?= /var/tmp/treesync-wine
VM_DIR ?= /var/tmp/treesync-vm
PACKAGES ?= ./...

SYSTEMS := linux darwin windows
PLATFORMS := $(foreach system,$(SYSTEMS),$(system)_amd64 $(system)_arm64)
OTHER_PLATFORMS := freebsd_amd64 openbsd_amd64 netbsd_amd64 solaris_amd64 linux_386 linux_arm
BUILD := CGO_ENABLED=0 go build -trimpath \
	-ldflags '-s -w -X github.com/treesync/treesync/internal/cli.version=$(VERSION)'

.PHONY: build demo test test-long test-windows test-vm test-newest example api api-baseline lint vet fuzz bench man install uninstall dist clean

build:
	$(BUILD) -o bin/ ./cmd/treesync

# The copy in scratch/ is made anew, so the demo can be run again and again.
demo: build
	@rm -rf scratch/demo && mkdir -p scratch && cp -R testdata/example scratch/demo
	TREESYNC_CACHE=scratch/demo/cache TREESYNC_TRASH=scratch/demo/trash bin/treesync sync scratch/demo/site scratch/demo/public --preserve uploads --no-times --verbose
	@cd scratch/demo && find public -type f | sort

# Several packages mostly wait, so more run at once than there may be cores.
test:
	go test -p 4 $(TESTFLAGS) $(PACKAGES)

# Every recorded case on every backend, a fault at every operation, and more random cases.
test-long:
	TREESYNC_TEST_LONG=1 go test -timeout 30m $(TESTFLAGS) ./test/proof ./internal/pack

# Needs root on Debian. The first run installs Wine into WINE_DIR.
test-windows:
	tools/wine.sh $(WINE_DIR) setup
	tools/wine.sh $(WINE_DIR) test -short -timeout 45m $(TESTFLAGS) $(PACKAGES)

# Needs root on Debian for amd64. The first run unpacks Debian's kernel into VM_DIR.
test-vm:
	tools/qemu.sh $(VM_DIR) -test.run 'TestGuest|JustAfterARun|FileClock|ThroughAMap|OnAnOverlay' -test.skip '/bindfs' $(TESTFLAGS)

# Each system has files of its own, and two folders are modules of their own.
lint: $(GOLANGCI_LINT)
	set -e; for system in $(SYSTEMS) freebsd; do GOOS=$$system $(GOLANGCI_LINT) run ./...; done
	set -e; for module in examples/site tools/slowfs; do (cd $$module && GOOS=linux $(GOLANGCI_LINT) run ./...); done

$(CURDIR)/bin/golangci-lint: Makefile
	GOBIN=$(CURDIR)/bin go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0

# Everything is vetted where it is shipped, the product where it only has to
# compile, and the library for WebAssembly.
vet:
	set -e; for system in $(SYSTEMS); do GOOS=$$system go vet ./...; done
	set -e; for platform in $(OTHER_PLATFORMS); do \
		GOOS=$${platform%_*} GOARCH=$${platform#*_} go vet ./pkg/... ./cmd/... ./internal/fsys/...; \
	done
	GOOS=wasip1 GOARCH=wasm go build ./pkg/...
	GOOS=linux go vet -C tools/slowfs .

fuzz:
	go test ./internal/glob -run '^$$' -fuzz FuzzPattern -fuzztime $(or $(FUZZTIME),30s)
	go test ./internal/glob -run '^$$' -fuzz FuzzIgnore -fuzztime $(or $(FUZZTIME),30s)
	go test ./internal/archive -run '^$$' -fuzz Fuzz -fuzztime $(or $(FUZZTIME),30s)
	go test ./internal/taskfile -run '^$$' -fuzz Fuzz -fuzztime $(or $(FUZZTIME),30s)

bench: build
	go run ./tools/bench -treesync bin/treesync $(BENCHFLAGS)

man:
	go run ./tools/manual bin/man

install: build man
	install -d "$(DESTDIR)$(PREFIX)/bin" "$(DESTDIR)$(PREFIX)/share/man/man1"
	install -m 755 bin/treesync "$(DESTDIR)$(PREFIX)/bin/"
	install -m 644 bin/man/*.1 "$(DESTDIR)$(PREFIX)/share/man/man1/"

uninstall:
	rm -f "$(DESTDIR)$(PREFIX)/bin/treesync" "$(DESTDIR)$(PREFIX)"/share/man/man1/treesync*.1

dist: build man
	rm -rf dist
	set -e; for platform in $(PLATFORMS); do \
		name=treesync_$(VERSION)_$$platform; \
		GOOS=$${platform%_*} GOARCH=$${platform#*_} $(BUILD) -o dist/$$name/ ./cmd/treesync; \
		case $$platform in windows_*) format=zip ;; *) format=tar.gz ;; esac; \
		TREESYNC_CACHE=off bin/treesync sync dist/$$name dist/$$name.$$format --pack --prefix $$name \
			--from README.md --from LICENSE --from docs=docs --from man=bin/man --chmod u=rwX,go=rX --no-trash --quiet; \
		rm -r dist/$$name; \
	done
	cd dist && $(if $(shell command -v sha256sum),sha256sum,shasum -a 256) treesync_* > SHA256SUMS

clean:
	rm -rf bin dist scratch

# An embedder's build may select any later version of a dependency. The newer
# go.mod lives in a temporary folder, so the checkout stays as it is.
test-newest:
	set -e; dir=$$(mktemp -d); trap 'rm -rf "$${dir:?}"' EXIT; \
	cp go.mod go.sum "$$dir"; \
	export GOFLAGS="$$(go env GOFLAGS) -modfile=$${dir:?}/go.mod"; \
	go get -t -u ./pkg/... ./test/filesystems ./test/proof; \
	go test $(TESTFLAGS) ./pkg/... ./internal/fsys/... ./internal/glob ./internal/archive ./test/filesystems; \
	go test $(TESTFLAGS) ./test/proof -run 'TestRecordedCases/./memory'

# The example is tested as it is, and then as a new user would have it: in a
# module of their own, with the newest afero.
example:
	cd examples/site && go mod tidy -diff && go vet . && go test .
	set -e; dir=$$(mktemp -d); trap 'rm -rf "$${dir:?}"' EXIT; \
	cp examples/site/* "$$dir"; cd "$$dir"; \
	go mod edit -replace "github.com/treesync/treesync=$(CURDIR)"; \
	go get github.com/spf13/afero@latest; go mod tidy; \
	go test .; go run . "$(CURDIR)/testdata/example/site" theme public

api:
	tools/apicheck.sh

api-baseline:
	tools/apicheck.sh renew

# One image for amd64 and arm64. The extra `rknn` installs the NPU's package on arm64 alone.
FROM python:3.11-slim-bookworm AS build
COPY . /src
RUN python -m venv /opt/speechqueue
RUN /opt/speechqueue/bin/pip install --no-cache-dir "/src[rknn]" flower

FROM python:3.11-slim-bookworm
COPY --from=build /opt/speechqueue /opt/speechqueue
RUN useradd --uid 10001 --user-group --create-home speechqueue
RUN install -d -o 10001 -g 10001 /cache
# `convert --setup` installs the compiler in /cache, where pip would keep its downloads too.
ENV PATH=/opt/speechqueue/bin:$PATH XDG_CACHE_HOME=/cache PIP_NO_CACHE_DIR=1
USER 10001
WORKDIR /home/speechqueue
CMD ["speechqueue", "worker"]

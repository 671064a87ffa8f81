# From the repository's root: docker build -f deploy/Dockerfile -t irwatch .
FROM python:3.11-slim
RUN --mount=target=/source pip install --no-cache-dir "/source[cot,sapient,mqtt]" \
    && useradd --uid 9780 --groups video irwatch \
    && install -d -o irwatch /state
USER irwatch
ENV XDG_CACHE_HOME=/state/cache
VOLUME /state
EXPOSE 5556 5557 9780
ENTRYPOINT ["irwatch"]
CMD ["run", "-c", "/site/site.yaml", "--state", "/state"]

# From the root of the source:
#   docker build -f deploy/Dockerfile -t stadion .
#   docker build -f deploy/Dockerfile --target example-game -t stadion/example-game:1 .

FROM docker.io/library/node:22-bookworm-slim AS build
WORKDIR /opt/stadion
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY build.js tsconfig.json ./
COPY protocol protocol
COPY actors actors
COPY services services
RUN npm run build && npm prune --omit=dev --ignore-scripts --no-audit --no-fund

FROM docker.io/library/node:22-bookworm-slim AS installed
WORKDIR /opt/stadion
COPY --from=build /opt/stadion/node_modules node_modules
COPY package.json LICENSE ./
COPY deploy/example-game deploy/example-game

FROM installed AS example-game
USER node
EXPOSE 7654/udp
ENTRYPOINT ["node", "/opt/stadion/deploy/example-game/server.js"]

FROM installed AS stadion
COPY --from=build /opt/stadion/dist dist
COPY protocol/proto protocol/proto
COPY deploy/examples deploy/examples
RUN chmod +x dist/services/cli/main.js && ln -s /opt/stadion/dist/services/cli/main.js /usr/local/bin/stadion
USER node
EXPOSE 9080 9081 9443
ENTRYPOINT ["stadion"]
CMD ["server"]

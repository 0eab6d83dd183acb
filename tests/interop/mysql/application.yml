# A Spring AI application's own file, which the gateway reads unchanged.
spring:
  application:
    name: shop-assistant
  ai:
    openai:
      api-key: ${UNSET_MODEL_KEY}
    mcp:
      client:
        request-timeout: 2m
        stdio:
          connections:
            mysql:
              command: npx
              args: [--no, mysql-mcp-server]
              env:
                MYSQL_HOST: ${SHOP_HOST:127.0.0.1}
                MYSQL_PORT: ${SHOP_PORT}
                MYSQL_USER: reader
                MYSQL_PASSWORD: ${SHOP_PASSWORD}
                MYSQL_DATABASE: shop

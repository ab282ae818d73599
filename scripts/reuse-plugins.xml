<?xml version="1.0" encoding="UTF-8"?>
<!-- Lets a scratch Maven repository copy plugins from the usual one, which is quicker than downloading them again. -->
<settings xmlns="http://maven.apache.org/SETTINGS/1.0.0">
  <profiles>
    <profile>
      <id>reuse-plugins</id>
      <activation>
        <activeByDefault>true</activeByDefault>
      </activation>
      <pluginRepositories>
        <pluginRepository>
          <id>usual</id>
          <url>file:///${user.home}/.m2/repository</url>
          <releases>
            <checksumPolicy>ignore</checksumPolicy>
          </releases>
        </pluginRepository>
      </pluginRepositories>
    </profile>
  </profiles>
</settings>

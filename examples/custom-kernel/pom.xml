<?xml version="1.0" encoding="UTF-8"?>
<!-- `mvn test` runs the properties, and `mvn test-compile exec:exec` the benchmark, to which -Djmh="..." passes options. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <groupId>example</groupId>
  <artifactId>custom-kernel</artifactId>
  <version>1</version>

  <properties>
    <!-- Not "release": that would hide the internals of the incubating Vector API from javac. -->
    <maven.compiler.source>25</maven.compiler.source>
    <maven.compiler.target>25</maven.compiler.target>
    <project.build.sourceEncoding>UTF-8</project.build.sourceEncoding>
    <jvm.flags>--add-modules=jdk.incubator.vector --enable-native-access=ALL-UNNAMED</jvm.flags>
    <jmh.version>1.37</jmh.version>
    <jmh>SquaredReluBenchmark</jmh>
  </properties>

  <dependencyManagement>
    <dependencies>
      <dependency>
        <groupId>dev.mezzo</groupId>
        <artifactId>mezzo-bom</artifactId>
        <version>0.3.0</version>
        <type>pom</type>
        <scope>import</scope>
      </dependency>
    </dependencies>
  </dependencyManagement>

  <dependencies>
    <dependency>
      <groupId>dev.mezzo</groupId>
      <artifactId>mezzo-tensor</artifactId>
    </dependency>
    <dependency>
      <groupId>dev.mezzo</groupId>
      <artifactId>mezzo-testing</artifactId>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>org.openjdk.jmh</groupId>
      <artifactId>jmh-core</artifactId>
      <version>${jmh.version}</version>
      <scope>test</scope>
    </dependency>
  </dependencies>

  <build>
    <plugins>
      <plugin>
        <artifactId>maven-resources-plugin</artifactId>
        <version>3.3.1</version>
      </plugin>
      <plugin>
        <artifactId>maven-compiler-plugin</artifactId>
        <version>3.16.0</version>
        <configuration>
          <compilerArgs>
            <arg>--add-modules=jdk.incubator.vector</arg>
          </compilerArgs>
          <annotationProcessorPaths>
            <path>
              <groupId>org.openjdk.jmh</groupId>
              <artifactId>jmh-generator-annprocess</artifactId>
              <version>${jmh.version}</version>
            </path>
          </annotationProcessorPaths>
        </configuration>
      </plugin>
      <plugin>
        <artifactId>maven-surefire-plugin</artifactId>
        <version>3.5.4</version>
        <configuration>
          <argLine>${jvm.flags}</argLine>
        </configuration>
      </plugin>
      <plugin>
        <groupId>org.codehaus.mojo</groupId>
        <artifactId>exec-maven-plugin</artifactId>
        <version>3.6.4</version>
        <configuration>
          <executable>${java.home}/bin/java</executable>
          <classpathScope>test</classpathScope>
          <commandlineArgs>${jvm.flags} --class-path %classpath org.openjdk.jmh.Main ${jmh}</commandlineArgs>
        </configuration>
      </plugin>
    </plugins>
  </build>
</project>

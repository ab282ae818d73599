@echo off
rem The mezzo command. It needs Java 25, in JAVA_HOME or on the PATH. MEZZO_OPTS holds extra JVM flags.
setlocal
set "java=java"
if defined JAVA_HOME set "java=%JAVA_HOME%\bin\java"
set "conf=%~dp0..\conf"

set tuning="@%conf%\computing.args" "-Dmezzo.internal.compilerDirectives=%conf%\kernels-first.json"
if "%~1"=="convert" set tuning=-Xmn32m
if "%~1"=="inspect" set tuning=-Xmn32m

"%java%" "@%conf%\required.args" -XX:+DisplayVMOutputToStderr %tuning% %MEZZO_OPTS% -cp "%~dp0..\lib\*" dev.mezzo.cli.Main %*
exit /b %errorlevel%
